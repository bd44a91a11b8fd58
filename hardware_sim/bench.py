"""The simulated bench: the world, the devices on it, and how programs find them."""

import errno
import os
import random
from collections.abc import Mapping, Sequence
from typing import Any

from hardware_sim.camera import UvcCamera
from hardware_sim.clock import SimClock
from hardware_sim.faults import Faults
from hardware_sim.grbl import GrblFirmware
from hardware_sim.relays import LcusBoard, NumatoBoard
from hardware_sim.sensor import Sensor
from hardware_sim.serial_line import SerialLine
from hardware_sim.settings import CAMERAS, SimSettings
from hardware_sim.world import FOCUS_STEP, World
from rig.seams import Bench, Listed, SerialPort, VideoDevice

_TURNTABLE = "/dev/serial/by-id/usb-Simulated_Uno-if00"
_LAMPS = "/dev/serial/by-path/simulated-usb-0:2:1.0-port0"


def _camera_name(number: int) -> str:
    return f"/dev/v4l/by-id/usb-046d_0821_SIM{0x9E37 * (number + 1) % 0x10000:04X}-video-index0"


def with_devices(tables: Mapping[str, Any]) -> dict[str, Any]:
    """A rig file's tables, with the paper's devices wherever it names none."""
    filled = {"turntable": {}, "lamps": {}, "cameras": [{}] * CAMERAS, **tables}
    for name, port in (("turntable", _TURNTABLE), ("lamps", _LAMPS)):
        if isinstance(filled[name], dict):
            filled[name] = {"port": port, **filled[name]}
    if isinstance(filled["cameras"], list):
        filled["cameras"] = [
            {"device": _camera_name(number), **camera} if isinstance(camera, dict) else camera
            for number, camera in enumerate(filled["cameras"])
        ]
    return filled


class SimBench:
    """Its devices have the names and kinds that the rig file's `tables` give them. Raises ValueError for bad ones."""

    def __init__(self, settings: SimSettings, tables: Mapping[str, Any]) -> None:
        turntable, lamps, cameras = tables["turntable"], tables["lamps"], tables["cameras"]
        if len(cameras) > CAMERAS:
            raise ValueError(f"the simulated arch holds {CAMERAS} cameras, not {len(cameras)}")
        self.clock = clock = SimClock(real=settings.clock == "real")
        self.world = World(clock, settings, turntable["steps_per_turn"], turntable["index"], turntable["reverse"])
        self.firmware = GrblFirmware(clock, self.world.table, settings.firmware)
        board = (NumatoBoard if lamps["driver"] == "numato" else LcusBoard)(clock, self.world.lamps)
        self.lines = {
            "turntable": SerialLine(clock, self.firmware, settings.seed),
            "lamps": SerialLine(clock, board, settings.seed + 1),
        }
        sensor, bus = Sensor(settings), set[int]()
        self.cameras = [UvcCamera(number, self.world, sensor, settings, bus) for number in range(len(cameras))]
        self._ports = {turntable["port"]: self.lines["turntable"], lamps["port"]: self.lines["lamps"]}
        self._names = {table["device"]: camera for table, camera in zip(cameras, self.cameras, strict=True)}
        # Each camera also has a metadata node, and the numbers follow the order of plugging in.
        order = random.Random(settings.seed).sample(self.cameras, len(self.cameras))
        self._nodes = {f"/dev/video{2 * n}": camera for n, camera in enumerate(order)}
        self.faults = Faults(self.world, self.cameras, self.lines, self.firmware, self._replug, settings.seed)
        for fault in settings.faults:
            self.faults.add(fault)

    @property
    def seams(self) -> Bench:
        return Bench(self.clock, self, self.world, "simulated")

    def factory_settings(self) -> Sequence[dict[str, object]]:
        """For each camera, what a careful person would have put in the rig file."""
        return [
            {
                "focus": round(optics.sharpest / FOCUS_STEP) * FOCUS_STEP,
                "crop_centre": (0.5 + optics.pose.aim_px[0] / 960, 0.5 + optics.pose.aim_px[1] / 720),
            }
            for optics in self.world.optics[: len(self.cameras)]
        ]

    def serial_ports(self) -> list[Listed]:
        return [Listed(name, "Simulated serial board") for name, line in self._ports.items() if line.plugged]

    def video_devices(self) -> list[Listed]:
        names = {camera: name for name, camera in self._names.items()}
        return [Listed(names[c], "Simulated C910", "046d:0821") for c in self._nodes.values() if c.plugged]

    def open_serial(self, name: str, baud: int) -> SerialPort:
        self.clock.now()  # on real time, this is what lets a due replugging happen
        if name not in self._ports:
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        return self._ports[name].open(baud)

    def open_video(self, name: str) -> VideoDevice:
        self.clock.now()
        camera = self._names.get(name) or self._nodes.get(name)
        if camera is None or not camera.plugged:
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        return camera.open()

    def _replug(self, camera: UvcCamera) -> None:
        highest = max(int(name.removeprefix("/dev/video")) for name in self._nodes)
        self._nodes = {name: other for name, other in self._nodes.items() if other is not camera}
        self._nodes[f"/dev/video{highest + 2}"] = camera
        camera.plugged = True
