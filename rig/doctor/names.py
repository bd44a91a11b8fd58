"""Tests whether the rig file's device names last beyond a restart, and explains a serial port that is missing."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from rig.config.settings import ArmSettings, LampSettings, TurntableSettings
from rig.control.connections import Rig
from rig.doctor.report import Report

_BY_PLUG_ORDER = re.compile(r"/dev/(video|ttyUSB|ttyACM)\d+|usb:\d+,\d+")
_CH340 = ("1a86", "7523")


def check_names(rig: Rig, report: Report) -> None:
    settings, discovery = rig.settings, rig.bench.discovery
    names = {f"camera {number}": camera.device for number, camera in enumerate(settings.cameras)}
    boards: dict[str, TurntableSettings | LampSettings | ArmSettings | None]
    boards = {"turntable": settings.turntable, "lamps": settings.lamps}
    boards |= {f"arm {number}": arm for number, arm in enumerate(settings.arms)}
    names |= {f"camera {number}": camera.device for number, camera in settings.arm_cameras.items()}
    names |= {subject: board.port for subject, board in boards.items() if board and board.port}
    listed = [*discovery.video_devices(), *discovery.serial_ports()]
    holders = Counter(device.serial_number for device in listed if device.serial_number)
    for subject, name in names.items():
        serial = next((serial for serial, count in holders.items() if count > 1 and serial in name), None)
        if serial and "/by-id/" in name:
            message = (
                f"{holders[serial]} devices have the serial number {serial}, so {name} can be any of them. "
                "Use its name under by-path, which `turnrig setup` finds."
            )
            report.add("fault", subject, "serial number", message)
        elif _BY_PLUG_ORDER.fullmatch(name):
            message = f"{name} can be another device after a restart. Use the lasting name that `turnrig setup` finds."
            report.add("warning", subject, "name", message)


def brltty_advice(root: Path = Path("/")) -> str | None:
    """If Linux shows a CH340 adapter that has no port, and brltty is there to have taken it."""
    portless = any(
        (_text(usb / "idVendor"), _text(usb / "idProduct")) == _CH340 and not any(usb.glob("*:*/ttyUSB*"))
        for usb in root.glob("sys/bus/usb/devices/*")
    )
    rules = (root / folder / "udev/rules.d" for folder in ("usr/lib", "lib", "etc"))
    if portless and any(any(folder.glob("*brltty*")) for folder in rules):
        return (
            "A CH340 adapter is plugged in but has no port, and brltty, which takes it for a braille display, is "
            "installed. Unless you use such a display, run `sudo apt remove brltty`, then replug the board."
        )
    return None


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""
