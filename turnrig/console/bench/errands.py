"""What the Rig page has the rig do between captures, and what is then known of its lamps and table."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ingest.errors import Message, TurnrigError, describe_os_error
from ingest.store import Store
from rig.calibration.run import Measured
from rig.config.plan import Plan
from rig.control import by_hand
from rig.control.connections import Rig
from rig.devices import DeviceError
from rig.doctor.examination import examine
from rig.doctor.report import Report
from turnrig.api.calibrating import calibrate_open
from turnrig.console.bench.monitors import Monitors


@dataclass
class CalibrationRun:
    """The last calibration that was asked for. Until it is whole, `measured` is None."""

    step: str = "Starting"
    measured: Measured | None = None


class Errands:
    """Turning, lighting, the doctor and calibration. Only the rig's thread calls these; any reads the attributes."""

    def __init__(self, rig: Rig, rig_file: str | Path | None) -> None:
        self.rig, self.monitors = rig, Monitors(rig)
        self.problem = ""  # of the last errand
        self.lamp_alarm = ""  # while the lamps should be off, and may be on
        self.wanted_lamps: frozenset[int] = frozenset()  # ahead of those that are on, while taps wait their turn
        self.angle_deg: float | None = None  # where the table was last sent by hand
        self.report: Report | None = None
        self.calibration: CalibrationRun | None = None
        self._rig_file = rig_file
        rig.lamps_may_be_on = bool(rig.all_lamps) and not rig.manual_lamps  # a killed program leaves them as they were

    def run(self, errand: Callable[[], None]) -> None:
        try:
            errand()
        except Exception as error:
            self.problem = told(error)
            self.make_safe()

    def make_safe(self, moving: bool = True) -> None:
        """Switches the lamps off and, if anything may be `moving`, stops the arms and the table."""
        if moving:
            for number in list(self.rig.arms):
                self.rig.drop_arm(number)
            self.rig.drop_table()
        self.rig.drop_lamps()
        self.hand_over(moving)
        self.keep_dark()

    def hand_over(self, moving: bool = True) -> None:
        """Forgets what was set by hand, because a capture or a test works the rig next and leaves its lamps off."""
        self.wanted_lamps = self.monitors.lamps = frozenset()
        self.angle_deg = None if moving else self.angle_deg
        self.lamp_alarm = ""
        self.monitors.forget()

    def keep_dark(self) -> None:
        """Switch off lamps that may be on although nobody wants them, or raise the alarm."""
        try:
            if self.rig.lamps_may_be_on and not self.monitors.lamps:
                self.rig.lamps_off(patience_s=0)
            self.lamp_alarm = ""
        except DeviceError as error:
            self.lamp_alarm = error.message

    def turn(self, angle_deg: float) -> None:
        by_hand.move(self.rig, angle_deg)
        self.angle_deg = angle_deg % 360

    def light(self, lamps: frozenset[int]) -> None:
        by_hand.light(self.rig, lamps)
        self.monitors.lamps = lamps

    def examine(self, store: Store, plan: Callable[[], Plan]) -> None:
        self.report = Report()
        self.hand_over()
        examine(self.rig, plan(), store, self.report)

    def calibrate(self, plan: Callable[[], Plan], board: bool) -> None:
        run = self.calibration = CalibrationRun()
        self.report = None  # its margins are those of the old calibration
        self.hand_over()
        run.measured = calibrate_open(
            self.rig, self._rig_file, plan(), board=board, say=lambda step: setattr(run, "step", step)
        )


def told(error: Exception) -> Message:
    """The message for any error, even a bug: the rig's thread must go on, or nothing would switch the lamps off."""
    if isinstance(error, TurnrigError):
        return error.message
    if isinstance(error, OSError):
        return Message(describe_os_error(error))
    logging.getLogger(__name__).exception("The console met an error that it does not know.")
    return Message(str(error) or repr(error))
