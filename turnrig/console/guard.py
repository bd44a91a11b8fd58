"""Keeps other web pages, and other users and computers without the token, from reaching the console."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Callable
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 16_384  # of a request's body
_COOKIE_S = 400 * 86_400  # the longest that browsers allow, so that a bookmark goes on working
_OPEN_TO_ALL = ("/static/console.css", "/static/icon.svg")  # what the page that asks for the token needs
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::(\d{1,5}))?", re.ASCII)
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "private, no-cache",
}


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := _address(host)) else host.lower() == "localhost"


@dataclass(frozen=True)
class Access:
    """Where the console listens, and the token that it asks for."""

    host: str = "127.0.0.1"  # what it listens on
    token: str | None = None

    def __post_init__(self) -> None:
        if not (self.token or is_loopback(self.host)):
            raise ValueError("only loopback goes without a token")

    def answers_to(self, name: str) -> bool:
        """Whether a request may have this `Host`. An unknown name may be DNS rebinding; an IP address cannot be."""
        if is_loopback(self.host) or is_loopback(name):
            return is_loopback(name)
        own = socket.gethostname().lower()
        return bool(_address(name)) or name in (self.host.lower(), own, f"{own}.local")


class Guard:
    """Middleware that checks each request's host, origin, token and size. `locked` gives the page for a token."""

    def __init__(self, app: ASGIApp, access: Access, locked: Callable[[Request], Response]) -> None:
        self._locked = locked
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "http":
            await (self._refusal(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        headers, reads = request.headers, request.method in ("GET", "HEAD")
        host = _HOST.fullmatch(headers.get("host", "").lower())
        if not (host and self._access.answers_to(host[1] or host[2])):
            return _refuse(421, "The console does not answer to that host name. Use the address that it printed.")
        # A link from elsewhere may open a page, since opening one changes nothing.
        follows_link = reads and headers.get("sec-fetch-dest") == "document"
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link
        own = (f"http://{host[0]}", f"https://{host[0]}")
        if foreign or headers.get("origin", own[0] if reads else "").lower() not in own:
            return _refuse(403, "Only the console's own pages may ask that.")
        if unknown := self._identify(request, f"turnrig-{host[3] or 80}"):
            return unknown
        if reads:
            return None
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return _refuse(415, "Send JSON.")
        if not re.fullmatch(r"[0-9]{1,9}", size := headers.get("content-length", "")) or int(size) > MOST_BYTES:
            return _refuse(413, f"A request must state its length, which is at most {MOST_BYTES} bytes.")
        return _refuse(413, "A request must be sent in one piece.") if "transfer-encoding" in headers else None

    def _identify(self, request: Request, cookie: str) -> Response | None:
        if (token := self._access.token) is None or request.scope["path"] in _OPEN_TO_ALL:
            return None

        def right(given: str | None) -> bool:
            return secrets.compare_digest((given or "").encode(errors="replace"), token.encode())

        if request.method == "GET" and right(request.query_params.get("token")):
            # Out of the address bar, where it would be copied along with any link.
            query = request.url.remove_query_params("token").query
            path = "/" + request.url.path.lstrip("/\\")
            response = RedirectResponse(f"{path}?{query}" if query else path, 303)
            response.set_cookie(cookie, token, max_age=_COOKIE_S, httponly=True, samesite="lax")
            return response
        if right(request.cookies.get(cookie)) or right(
            request.headers.get("authorization", "").removeprefix("Bearer ")
        ):
            return None
        if "text/html" in request.headers.get("accept", ""):
            return self._locked(request)
        return _refuse(401, "This console needs its token. Load the page again to enter it.")


def _refuse(status: int, why: str) -> Response:
    return JSONResponse({"error": why}, status)
