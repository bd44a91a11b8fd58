"""Makes the scripted faults happen."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from hardware_sim.cameras.uvc import UvcCamera
from hardware_sim.firmware.grbl import GrblFirmware
from hardware_sim.firmware.serial_line import SerialLine
from hardware_sim.settings import ScriptedFault
from hardware_sim.world.arm import SimArm
from hardware_sim.world.state import World

_WATCH_S = 0.3


class Faults:
    """Begins and ends each scripted fault at its time. `fired` lists those that have begun."""

    def __init__(
        self,
        world: World,
        cameras: Mapping[int, UvcCamera],
        arms: Sequence[SimArm],
        lines: Mapping[str, SerialLine],
        firmware: GrblFirmware,
        replug: Callable[[UvcCamera], None],
        seed: int,
    ) -> None:
        self.fired: list[ScriptedFault] = []
        self._world = world
        self._clock = world.clock
        self._cameras = cameras
        self._arms = arms
        self._lines = lines
        self._firmware = firmware
        self._replug = replug
        self._random = random.Random(f"{seed} faults")
        self._open: list[ScriptedFault] = []  # begun and not yet over
        self._first_direction: float | None = None

    def direction(self, drawn: float) -> float:
        """Of a bump or a move, for one drawn from a full turn. It is within 45 degrees of the first, so none cancel."""
        if self._first_direction is None:
            self._first_direction = drawn
            return drawn
        return self._first_direction + (drawn - math.pi) / 4

    def add(self, fault: ScriptedFault) -> None:
        """Raises ValueError if the bench lacks its device."""
        if fault.kind.startswith(("lamp", "relay")):
            places = len(self._world.lamps.numbers)
            if (lamp := max(int(fault.device or 0), fault.other or 0)) > places:
                raise ValueError(f"a {fault.kind} names lamp {lamp}, and the rig has 1 to {places}")
        if fault.kind.startswith(("camera", "focus")):
            if int(fault.device or 0) not in self._cameras:
                raise ValueError(f"a {fault.kind} names camera {fault.device}, and the rig has {list(self._cameras)}")
            self._camera(fault).faults.append(fault)
        if fault.kind.startswith("arm") and int(fault.device or 0) >= len(self._arms):
            raise ValueError(f"an {fault.kind} names arm {fault.device or 0}, and the rig has {len(self._arms)}")
        if fault.kind.startswith("serial") and fault.device and fault.device not in self._lines:
            raise ValueError(f"a {fault.kind} names {fault.device}, which the rig lacks")
        self._clock.at(fault.at_s, partial(self._begin, fault))
        if fault.lasts_s:
            self._clock.at(fault.until_s, partial(self._end, fault))

    def _begin(self, fault: ScriptedFault) -> None:
        drawn = self._random.uniform(0, 2 * math.pi)
        match fault.kind:
            case "table_slip":
                self._world.table.slip(fault.degrees, partial(self.fired.append, fault))
                return
            case "table_reset" if not self._firmware.moving():  # it waits for the next move
                self._clock.at(self._clock.now() + _WATCH_S, partial(self._begin, fault))
                return
            case "table_reset":
                self._firmware.reset_chip()
            case "camera_unplug":
                self._camera(fault).unplug()
            case "camera_bumped":
                self._world.bump_camera(int(fault.device or 0), fault.pixels, self.direction(drawn))
            case "lamp_dead" | "relay_stuck":
                self._world.lamps.fail(int(fault.device or 0), fault.at_s, fault.until_s, fault.kind == "relay_stuck")
            case "lamp_dim":
                self._world.lamps.dim(int(fault.device or 0), fault.at_s, fault.until_s, fault.share)
            case "lamps_swapped":
                lamp = int(fault.device or 0)
                self._world.lamps.swap(lamp, fault.other or lamp - 1 or 2, fault.at_s, fault.until_s)
            case "serial_noise":
                self._line(fault).noisy = True
            case "serial_unplug":
                self._line(fault).unplug()
            case "object_moved":
                self._world.move_object(fault.pixels, self.direction(drawn))
            case "hand_in_view":
                self._world.hands.append((fault.at_s, fault.until_s))
            case "arm_overload" | "arm_hot" | "arm_no_reply":
                self._arms[int(fault.device or 0)].fail(fault.kind, True)
        self._open.append(fault)
        self.fired.append(fault)

    def _end(self, fault: ScriptedFault) -> None:
        self._open.remove(fault)
        if any((other.kind, _device(other)) == (fault.kind, _device(fault)) for other in self._open):
            return
        match fault.kind:
            case "camera_unplug":
                self._replug(self._camera(fault))
            case "serial_noise":
                self._line(fault).noisy = False
            case "serial_unplug":
                self._line(fault).replug()
            case "arm_overload" | "arm_hot" | "arm_no_reply":
                self._arms[int(fault.device or 0)].fail(fault.kind, False)

    def _camera(self, fault: ScriptedFault) -> UvcCamera:
        return self._cameras[int(fault.device or 0)]

    def _line(self, fault: ScriptedFault) -> SerialLine:
        return self._lines[str(_device(fault))]


def _device(fault: ScriptedFault) -> int | str:
    return fault.device or ("turntable" if fault.kind.startswith("serial") else 0)
