"""Puts a simulated rig's serial devices on pseudo-terminals, with a rig file that names them."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ingest.errors import InputError
from ingest.mounts import local_path
from rig.config.settings import ArmSettings, LampSettings, TurntableSettings
from rig.config.toml_file import read_toml
from rig.setup.rig_text import table_text
from turnrig.api.rig_file import rig_path, simulated_rig

_HEAD = "# Written by `turnrig sim serve`. These ports are emulators, and answer only while it runs.\n"


@dataclass(frozen=True)
class Served:
    """A simulated rig that is being served: its rig file, and the port of each serial device."""

    rig: Path
    ports: dict[str, Path]


@contextmanager
def serve(folder: Path, rig: str = "sim") -> Iterator[Served]:
    """Serves `sim`, or a simulated rig's file, in `folder` until the block ends. Its clock is always the real one."""
    if os.name != "posix":
        raise InputError("`sim serve` needs pseudo-terminals, which Windows lacks.")
    from hardware_sim.firmware.pty import serve_on_pty

    source = rig_path(rig)
    tables = read_toml(source, "rig file") if source else {"sim": {}}
    if not isinstance(sim := tables.get("sim"), dict):
        raise InputError(f"{source} has no [sim] table, so it describes a physical rig. Add one, or give --rig sim.")
    simulated, bench = simulated_rig({**tables, "sim": {**sim, "clock": "real"}}, source, calibrated=False)
    settings = simulated.settings
    devices: dict[str, TurntableSettings | LampSettings | ArmSettings | None]
    devices = {"turntable": settings.turntable, "lamps": settings.lamps}
    devices |= {f"arm{number}": arm for number, arm in enumerate(settings.arms)}
    folder = local_path(folder).absolute()
    served = Served(folder / "rig.toml", {name: folder / name for name, on in devices.items() if on and on.port})
    _refuse_strangers(served)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / ".serving.lock", timeout=0))
        except Timeout:
            raise InputError(f"Another `turnrig sim serve` uses {folder}. Stop it, or choose another folder.") from None
        for name, link in served.ports.items():
            terminal = stack.enter_context(serve_on_pty(bench.lines[name]))
            link.unlink(missing_ok=True)
            link.symlink_to(terminal)
            stack.callback(link.unlink, missing_ok=True)  # the terminal's number will go to some other program
        text = _HEAD
        for name, device in devices.items():
            if device:
                values = device.model_dump(mode="json", exclude_none=True)
                values |= {"port": str(served.ports[name])} if name in served.ports else {}
                text += _tables("[arms]" if isinstance(device, ArmSettings) else name, f"The emulated {name}", values)
        draft = folder / ".rig.toml.draft"  # a script may be waiting for the file
        draft.write_text(text, encoding="utf-8")
        draft.replace(served.rig)
        stack.callback(served.rig.unlink, missing_ok=True)
        yield served


def _tables(name: str, comment: str, values: dict[str, Any]) -> str:
    camera, boxes = values.pop("camera", None), values.pop("keep_out", ())
    text = table_text(name, comment, {key: (value, "") for key, value in values.items() if key != "options"})
    text += _tables("arms.camera", "Cameras are not served", camera) if camera else ""
    return text + "".join(_tables("[arms.keep_out]", "Where it may not go", box) for box in boxes)


def _refuse_strangers(served: Served) -> None:
    """Refuses to replace any file but those that a killed run left behind."""
    if served.rig.parent.is_file():
        raise InputError(f"{served.rig.parent} is a file. Give a folder.")
    ours = served.rig.is_file() and served.rig.read_bytes().startswith(_HEAD.encode())
    for path in (served.rig, *served.ports.values()):
        if os.path.lexists(path) and not (ours and (path == served.rig or path.is_symlink())):
            raise InputError(f"{path} is in the way, and `sim serve` did not write it. Choose another folder.")
