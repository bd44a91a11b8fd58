"""The simulated bench: the world, the devices on it, and how programs find them."""

import errno
import math
import os
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardware_sim.cameras.sensor import Sensor
from hardware_sim.cameras.still import SimStillCamera
from hardware_sim.cameras.uvc import UvcCamera
from hardware_sim.clock import SimClock
from hardware_sim.faults import Faults
from hardware_sim.firmware.grbl import GrblFirmware
from hardware_sim.firmware.relays import LcusBoard, NumatoBoard
from hardware_sim.firmware.serial_line import SerialLine
from hardware_sim.firmware.servos import ServoChain
from hardware_sim.render import silhouette
from hardware_sim.settings import ARMS, CAMERAS, SimSettings, first_arm_camera
from hardware_sim.wiring import LAMPS_PORT, TURNTABLE_PORT, as_described, by_chance, camera_name, is_still, papers_arm
from hardware_sim.world.arm import SimArm
from hardware_sim.world.state import World
from rig.seams import Bench, Listed, SerialPort, StillDevice, VideoDevice

_ONE_LAMP_EXPOSURE = 664  # in the control's units; also the longest at 15 frames a second
_SERIAL_DEVICES = {
    "turntable": ("Simulated Arduino Uno", "2341:0043"),
    "lcus": ("Simulated USB Serial", "1a86:7523"),
    "numato": ("Simulated Numato Lab USB Relay", "2a19:0c01"),
    "stranger": ("Simulated 3D printer", None),
    **{f"arm{n}": ("Simulated USB Single Serial", "1a86:55d3") for n in range(ARMS)},
}


class Stranger:
    """A serial device that is no part of the rig. It keeps what it is sent."""

    baud = None
    next_event_s = math.inf

    def __init__(self) -> None:
        self.heard = b""

    def connect(self, send: Callable[[bytes], None]) -> None:
        pass

    def receive(self, data: bytes, timed: bool) -> None:
        self.heard += data


def with_devices(tables: Mapping[str, Any], sim: object = None) -> dict[str, Any]:
    """A rig file's tables, with the paper's devices wherever it names none."""
    arms = 0 if isinstance(sim, Mapping) and "parts" in sim else ARMS
    filled = {"turntable": {}, "lamps": {}, "cameras": [{}] * CAMERAS, "arms": [{}] * arms, **tables}
    for name, port in (("turntable", TURNTABLE_PORT), ("lamps", LAMPS_PORT)):
        if isinstance(filled[name], dict) and str(filled[name].get("driver")).strip().lower() != "manual":
            filled[name] = {"port": port, **filled[name]}
    if isinstance(filled["cameras"], list):
        filled["cameras"] = [
            {"device": camera_name(number, still=is_still(camera)), **camera} if isinstance(camera, dict) else camera
            for number, camera in enumerate(filled["cameras"])
        ]
    if isinstance(filled["arms"], list):
        first = first_arm_camera(len(filled["cameras"]) if isinstance(filled["cameras"], list) else 0)
        filled["arms"] = [_arm(n, first, arm) if isinstance(arm, dict) else arm for n, arm in enumerate(filled["arms"])]
    return filled


def _arm(number: int, first_camera: int, table: dict[str, Any]) -> dict[str, Any]:
    arm = papers_arm(number) | table
    if str(arm["carries"]).strip().lower() == "camera" and isinstance(camera := arm.get("camera", {}), dict):
        arm["camera"] = {"device": camera_name(first_camera + number), **camera}
    return arm


class SimBench:
    """A whole simulated bench. `flaws` has the true properties that its seed drew.

    Without `sim.parts`, its devices are as the rig file's `tables` have them. Raises ValueError for bad ones.
    """

    def __init__(self, settings: SimSettings, tables: Mapping[str, Any]) -> None:
        self.wiring = wiring = by_chance(settings.parts, settings.seed) if settings.parts else as_described(tables)
        self.clock = clock = SimClock(real=settings.clock == "real")
        drive = (wiring.steps_per_turn, wiring.index, wiring.reverse)
        self.world = World(clock, settings, *drive, wiring.overhead, len(wiring.cameras), len(wiring.relays))
        self.flaws = self.world.flaws
        for lamp in self.world.lamps.numbers[wiring.lamps :]:
            self.world.lamps.fail(lamp, -math.inf, math.inf, stuck_on=False)
        self.firmware = GrblFirmware(clock, self.world.table, settings.firmware, steps_per_turn=wiring.steps_per_turn)
        board = (NumatoBoard if wiring.board == "numato" else LcusBoard)(clock, self.world.lamps, wiring.relays)
        self.stranger = Stranger()
        self.lines = {
            "turntable": SerialLine(clock, self.firmware, settings.seed),
            "lamps": SerialLine(clock, board, settings.seed + 1),
            "stranger": SerialLine(clock, self.stranger),
        }
        self.sensor = sensor = Sensor(settings, self.flaws)
        bus, on_arm = dict[int, float](), self.world.first_arm_camera
        self.cameras = [UvcCamera(number, self.world, sensor, settings, bus) for number in range(len(wiring.cameras))]
        self._ports = {name: self.lines[role] for role, name in wiring.ports.items()}
        self._names = dict(zip(wiring.cameras, self.cameras, strict=True))
        self.stills = {wiring.cameras[n]: SimStillCamera(self.cameras[n]) for n in wiring.stills}
        self.arms = [SimArm(clock, number, table, settings) for number, table in enumerate(wiring.arms)]
        self.arm_cameras: dict[int, UvcCamera] = {}
        self.world.arms = self.arms
        for number, (arm, table) in enumerate(zip(self.arms, wiring.arms, strict=True)):
            line = self.lines[f"arm{number}"] = SerialLine(clock, ServoChain(arm), settings.seed + 2 + number)
            self._ports[table["port"]] = line
            if arm.carries == "camera":
                camera = self.arm_cameras[number] = UvcCamera(on_arm + number, self.world, sensor, settings, bus)
                self._names[table["camera"]["device"]] = camera
        self._listed = [camera["device"] for camera in tables["cameras"]]
        self._seed = settings.seed
        # Each camera also has a metadata node, and the numbers follow the order of plugging in.
        order = [*random.Random(settings.seed).sample(self.cameras, len(self.cameras)), *self.arm_cameras.values()]
        self._nodes = {f"/dev/video{2 * n}": camera for n, camera in enumerate(order)}
        cameras = {camera.number: camera for camera in order}
        if strangers := sorted(settings.camera_sizes.keys() - cameras.keys()):
            raise ValueError(f"`sim.camera_sizes` names camera {strangers[0]}, and the rig has {sorted(cameras)}")
        self.faults = Faults(
            self.world, dict(sorted(cameras.items())), self.arms, self.lines, self.firmware, self._replug, settings.seed
        )
        for fault in settings.faults:
            self.faults.add(fault)

    @property
    def seams(self) -> Bench:
        return Bench(self.clock, self, self.world, "simulated")

    def factory_settings(self) -> Sequence[dict[str, object]]:
        """For each camera of the rig file, the focus, crop centre and exposures that suit it."""
        return [self._well_set(self._names[name].number) if name in self._names else {} for name in self._listed]

    def _well_set(self, camera: int) -> dict[str, object]:
        optics, flaws = self.world.optics[camera], self.flaws.cameras[camera]
        x, y = optics.pose.aim_px
        settings: dict[str, object] = {
            "focus": optics.base_focus,
            "crop_centre": (0.5 + x / 960, 0.5 + y / 720),
        }
        lamps = [self.flaws.brightness * lamp.lamp_strength for lamp in self.flaws.lamps]
        if flaws.exposure_ladder != "none" or set(lamps) != {1}:
            units = (min(round(_ONE_LAMP_EXPOSURE / light), _ONE_LAMP_EXPOSURE) for light in (sum(lamps), *lamps[:4]))
            settings["exposure"] = tuple(flaws.rung(max(each, 3)) for each in units)
        return settings

    def factory_timing(self) -> dict[str, float]:
        """The keys of `[timing]` whose defaults allow for flaws that an ideal bench lacks."""
        return {"exposure_s": 0, "start_s": 0.3}

    def arm_focus(self, arm: int) -> int:
        return self.world.optics[self.world.first_arm_camera + arm].base_focus

    def silhouette(
        self, camera: int, angle_deg: float, size: tuple[int, int] = (960, 720), focus_steps: int = 0
    ) -> NDArray[np.bool_]:
        """The pixels that the object on the table fills at an angle, through the true lens and without its shadow."""
        return silhouette(self.world.sight_at(camera, size, angle_deg, focus_steps))

    def serial_ports(self) -> list[Listed]:
        kinds = _SERIAL_DEVICES | {"lamps": _SERIAL_DEVICES.get(self.wiring.board, _SERIAL_DEVICES["lcus"])}
        roles = {line: role for role, line in self.lines.items()}
        ports = [Listed(name, *kinds[roles[line]]) for name, line in self._ports.items() if line.plugged]
        return random.Random(self._seed).sample(ports, len(ports))

    def video_devices(self) -> list[Listed]:
        names = {camera: name for name, camera in self._names.items()}
        webcams = (c for c in self._nodes.values() if c.plugged and names[c] not in self.stills)
        return [Listed(names[camera], "Simulated C910", "046d:0821") for camera in webcams]

    def still_cameras(self) -> list[Listed]:
        return [Listed(name, "Simulated DSLR") for name in sorted(self.stills) if self._names[name].plugged]

    def open_serial(self, name: str, baud: int) -> SerialPort:
        self.clock.now()  # on real time, this is what lets a due replugging happen
        if name not in self._ports:
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        return self._ports[name].open(baud)

    def open_video(self, name: str) -> VideoDevice:
        self.clock.now()
        camera = self._names.get(name) or self._nodes.get(name)
        if camera is None or not camera.plugged or name in self.stills:
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        return camera.open()

    def open_still(self, name: str) -> StillDevice:
        self.clock.now()
        if name not in self.stills or not self._names[name].plugged:
            raise OSError(errno.ENODEV, os.strerror(errno.ENODEV))
        return self.stills[name].open()

    def _replug(self, camera: UvcCamera) -> None:
        highest = max(int(name.removeprefix("/dev/video")) for name in self._nodes)
        self._nodes = {name: other for name, other in self._nodes.items() if other is not camera}
        self._nodes[f"/dev/video{highest + 2}"] = camera
        camera.plugged = True
