"""Opens the console's socket, and runs its server and its rig until it is closed."""

import os
import re
import secrets
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import typer
import uvicorn

from ingest.errors import Argument, InputError, UseOption, describe_os_error
from ingest.model.filters import choose_checks
from ingest.model.names import clean_name
from ingest.store import Store
from rig.config.plan import Plan, load_plan
from rig.control.connections import Rig, undisturbed
from turnrig.console.app import build_app
from turnrig.console.bench.attendant import Attendant
from turnrig.console.guard import Access, is_loopback
from turnrig.console.site import Site

_TOKEN = re.compile(r"[A-Za-z0-9_.~-]{16,200}")


@dataclass(frozen=True)
class Console:
    """A console that is being served."""

    url: str  # with the token, if there is one
    port: int
    token: str | None
    serving: threading.Thread
    switches_lamps: bool  # if so, they are off once it has closed without an error


@contextmanager
def open_console(
    store: Store,
    rig: Rig | str | Path | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
    reports: Path | None = None,
    worklist: str = "default",
    plan: Plan | str | None = None,
    waive: Iterable[str] = (),
) -> Iterator[Console]:
    """Serves until the block ends, and then stops the rig and switches its lamps off. Port 0 is any free one."""
    access = access_for(host, token, works_rig=rig is not None)
    if reports and not reports.is_dir():
        raise InputError(Argument("reports"), f"takes the folder of a report, or one above it. {reports} is no folder.")
    if store.origin():
        store.open()
    attendant = None
    if rig is not None:
        chosen = load_plan(plan) if isinstance(plan, str) else plan
        waived = choose_checks("waive", list(waive) or None)
        attendant = Attendant(rig, store, clean_name("worklist", worklist), chosen, waived)
        store.admit(attendant.rig.bench.origin)
    name = None if rig is None else "sim" if isinstance(rig, Rig) else str(rig)
    app = build_app(Site(store, attendant, name, reports), access)
    config = uvicorn.Config(
        app,
        log_level="error",  # so no address is logged, nor the token in it
        http="h11",  # which limits the size of a request's head
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    server, stack = uvicorn.Server(config), ExitStack()
    try:
        listening = stack.enter_context(_listen(host, port))
        serving = threading.Thread(target=server.run, args=([listening],), name="turnrig-console", daemon=True)
        port = listening.getsockname()[1]
        serving.start()
        stack.callback(serving.join, 10)
        stack.callback(setattr, server, "should_exit", True)
        if attendant:
            stack.callback(attendant.close)
            attendant.start()
        switches_lamps = bool(attendant and attendant.rig.all_lamps and not attendant.rig.manual_lamps)
        yield Console(_url(access, port), port, access.token, serving, switches_lamps)
    finally:
        with undisturbed():
            stack.close()


def access_for(host: str, token: str | None, *, works_rig: bool) -> Access:
    """Chooses the token. Any user of this computer can reach loopback, so only reading there goes without one."""
    if token is not None and not _TOKEN.fullmatch(token):
        raise InputError(Argument("token"), "takes 16 to 200 letters, digits or _.~- . Leave it out to have one made.")
    if token is None and (works_rig or not is_loopback(host)):
        token = _kept_token("rig" if works_rig else "reader")  # a reader's token must not move the rig
    return Access(host, token)


def _kept_token(kind: str) -> str:
    """Reads or makes a token that lasts across restarts, in a file that only this user can read."""
    path = Path(typer.get_app_dir("turnrig")) / f"console-{kind}.token"
    try:
        if path.exists() and _TOKEN.fullmatch(token := path.read_text(errors="replace").strip()):
            return token
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with open(path, "x", opener=partial(os.open, mode=0o600)) as file:
            file.write(token := secrets.token_urlsafe(18))
    except OSError as error:
        raise InputError(
            f"The console's token cannot be kept. {describe_os_error(error)}", UseOption("token", "give one", "TEXT")
        ) from error
    return token


def _listen(host: str, port: int) -> socket.socket:
    try:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError(
            f"The console cannot listen on {host} port {port}: {reason}. Try another --port or --host."
        ) from error
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms for its head
    return listening


def _url(access: Access, port: int) -> str:
    host = socket.gethostname() if access.host in ("0.0.0.0", "::", "") else access.host
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/" + (f"?token={access.token}" if access.token else "")
