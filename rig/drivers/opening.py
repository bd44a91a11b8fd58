"""Opens each device with the driver that the rig file names: a built-in one, or one that a package provides."""

import errno
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ingest.errors import InputError
from rig.config.plan import Plan
from rig.config.settings import ArmSettings, CameraSettings, LampSettings, RigSettings, TurntableSettings
from rig.devices import Arm, Camera, DeviceError, Lamps, Turntable
from rig.drivers.cameras.webcam import Webcam
from rig.drivers.manual import ManualLamps, ManualTurntable
from rig.drivers.named_port import NamedPort
from rig.drivers.relays import LcusLamps, NumatoLamps
from rig.drivers.turntables.grbl import GrblTurntable
from rig.seams import Bench, Listed, SerialPort, VideoDevice

_T = TypeVar("_T")
_BOARDS = {"lcus": LcusLamps, "numato": NumatoLamps}


def open_turntable(bench: Bench, settings: TurntableSettings) -> Turntable:
    if settings.driver == "grbl":
        return GrblTurntable(_port(bench, "The turntable", settings.port, settings.baud), bench.clock, settings)
    if settings.driver == "manual":
        return ManualTurntable(bench.operator)
    table: Turntable = _plugged_in("turntables", settings.driver, ("grbl", "manual"))(bench, settings)
    return table


def open_lamps(bench: Bench, settings: LampSettings) -> Lamps:
    if board := _BOARDS.get(settings.driver):
        return board(_port(bench, "The lamp board", settings.port, board.BAUD), bench.clock, settings)
    if settings.driver == "manual":
        return ManualLamps(bench.operator)
    lamps: Lamps = _plugged_in("lamps", settings.driver, (*_BOARDS, "manual"))(bench, settings)
    return lamps


def open_arm(bench: Bench, number: int, settings: ArmSettings) -> Arm:
    if settings.driver == "so101":
        from rig.drivers.arms import feetech, so101, so101_calibration

        calibration = so101_calibration.read_calibration(settings.calibration) if settings.calibration else None
        port = NamedPort(_port(bench, f"Arm {number}", settings.port, feetech.BAUD), f"Arm {number} ({settings.port})")
        return so101.So101(port, bench.clock, settings, calibration)
    arm: Arm = _plugged_in("arms", settings.driver, ("so101",))(bench, settings)
    return arm


def open_video(bench: Bench, number: int, settings: CameraSettings) -> VideoDevice:
    opener: Callable[[], VideoDevice] = partial(bench.discovery.open_video, settings.device)
    if settings.driver != "webcam":
        opener = partial(_plugged_in("cameras", settings.driver, ("webcam", "gphoto2")), bench, settings)
    return _opened(settings.name(number), opener, bench.discovery.video_devices, "video")


def open_camera(bench: Bench, number: int, rig: RigSettings, plan: Plan) -> Camera:
    settings = rig.camera(number)
    if not settings.is_still:
        return Webcam(open_video(bench, number, settings), bench.clock, number, rig, plan)
    from rig.drivers.stills.still_camera import StillCamera

    opener = partial(bench.discovery.open_still, settings.device)
    device = _opened(settings.name(number), opener, bench.discovery.still_cameras, "plugdev")
    return StillCamera(device, bench.clock, number, rig, plan)


def _plugged_in(kind: str, driver: str, ours: tuple[str, ...]) -> Any:  # noqa: ANN401
    from importlib.metadata import entry_points

    offered = {point.name.lower(): point for point in entry_points(group=f"turnrig.{kind}")}
    if driver not in offered:
        raise InputError(f"There is no `driver` {driver!r} for {kind}. There are: {', '.join([*ours, *offered])}.")
    return offered[driver].load()


def _port(bench: Bench, name: str, port: str | None, baud: int) -> SerialPort:
    assert port is not None  # the rig file requires it of these drivers
    opener = partial(bench.discovery.open_serial, port, baud)
    return _opened(f"{name} ({port})", opener, bench.discovery.serial_ports, "dialout")


def _opened(name: str, opener: Callable[[], _T], listing: Callable[[], list[Listed]], group: str) -> _T:
    try:
        return opener()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
            there = ", ".join(found.name for found in listing()[:4]) or "none"
            # OpenCV cannot tell a missing camera from one that it may not use, and its back end says so.
            plain = error.strerror in (None, os.strerror(error.errno))
            why = "is not there" if plain else f"is not there, or cannot be opened. {error.strerror}"
            why += f". Check its cable and the rig file. Connected devices of its kind include: {there}"
        elif error.errno in (errno.EACCES, errno.EPERM):
            why = "may not be opened: permission denied"
            why += f". Add yourself to the group `{group}`, and log in again" if sys.platform == "linux" else ""
        elif error.errno == errno.EBUSY and group != "plugdev":  # a still camera's error says who holds it
            why = "is in use by another program, such as another capture"
        else:
            why = f"cannot be opened: {error.strerror or error}"
        raise DeviceError(f"{name} {why}.") from error
