"""Moves a rig's arms, one at a time, from where they truly stand, along checked paths."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import permutations

from ingest.errors import InputError, Problems
from rig.arm.clearance import Obstacle
from rig.arm.kinematics import Joints, Unreachable
from rig.arm.paths import Path, Workspace, travel_deg
from rig.control.connections import Rig
from rig.devices import Arm, DeviceError

_POLL_S = 0.01
_HELD_WITHIN_DEG = 0.1
_SINKS_DEG = 10  # a limp arm settles on to its rest


class Mover:
    """It connects every arm, since each must keep clear of the other. An arm that fails is left holding."""

    def __init__(self, rig: Rig, objects: Sequence[Obstacle] = ()) -> None:
        if not rig.settings.arms:
            raise InputError("The rig file has no [[arms]].")
        self._rig = rig
        self._arms = range(len(rig.settings.arms))
        self._moving: int | None = None
        problems, limits = Problems(), []
        for number in self._arms:
            with problems:
                try:
                    limits.append(rig.arm(number).limits_deg)
                except DeviceError as error:
                    problems.add(str(error))
        problems.raise_any()
        self.workspace = Workspace(rig.settings.arms, objects, limits)

    def where(self, number: int) -> Joints:
        with self._arm(number) as arm:
            return arm.held_deg()

    def measure(self, number: int) -> Joints:
        with self._arm(number) as arm:
            return arm.measure()

    def other(self, number: int) -> Joints | None:
        """Where the other arm stands, if there is one."""
        return self.where(1 - number) if len(self._arms) > 1 else None

    def start(self, number: int, goal: Joints, *, direct: bool = False) -> Path:
        self.finish()
        path = self.workspace.plan(number, self.where(number), goal, self.other(number), direct=direct)
        with self._arm(number) as arm:
            arm.start_move(path)
        self._moving = number
        return path

    def settled(self) -> bool:
        if self._moving is not None:
            with self._arm(self._moving) as arm:
                if arm.settled():
                    self._moving = None
        return self._moving is None

    def finish(self) -> None:
        try:
            while not self.settled():
                self._rig.wait(_POLL_S)
        finally:
            self.stop()

    def stop(self) -> None:
        number, self._moving = self._moving, None
        if number is not None and number in self._rig.arms:
            self._rig.arms[number].stop()

    def park(self, numbers: Sequence[int] = ()) -> None:
        """These arms, or all. Each one's way home is checked before the first one moves."""
        self.finish()
        numbers = numbers or self._arms
        for number in self._order_home(numbers):
            self.start(number, self.workspace.park(number))
            self.finish()
        for number in numbers:
            with self._arm(number) as arm:
                if arm.holding():
                    arm.relax()

    def parked(self, number: int) -> bool:
        with self._arm(number) as arm:
            within_deg = _HELD_WITHIN_DEG if arm.holding() else _SINKS_DEG
            return bool(travel_deg(arm.held_deg(), self.workspace.park(number)) <= within_deg)

    def _order_home(self, numbers: Sequence[int]) -> tuple[int, ...]:
        refusals = []
        for order in permutations(number for number in numbers if not self.parked(number)):
            stands = {number: self.where(number) for number in self._arms}
            try:
                for number in order:
                    path = self.workspace.plan(
                        number, stands[number], self.workspace.park(number), stands.get(1 - number)
                    )
                    stands[number] = path.waypoints[-1]
            except Unreachable as refusal:
                refusals.append(refusal)
            else:
                return order
        raise refusals[0]

    @contextmanager
    def _arm(self, number: int) -> Iterator[Arm]:
        try:
            yield self._rig.arm(number)
        except DeviceError:
            self._rig.drop_arm(number)
            self.stop()
            raise
