"""Tests the lamps: does each come on and go off, every time that it is told?"""

from ingest.errors import Message
from rig.checks.change import check_steady_light
from rig.checks.lamps import idle_lamps, shining_lamps
from rig.checks.light import check_dark, check_exposure, single_lamps
from rig.checks.result import CheckResult
from rig.doctor.report import Report
from rig.engine.judge import failure_of
from rig.engine.recipe import Recipe
from rig.engine.sweep import Sweeper

_ROUNDS = 8  # some 100 relay commands: a board that never answers can be held to them only by their light


def check_lamps(sweeper: Sweeper, camera: int, lights: list[frozenset[int]], report: Report) -> bool:
    """Returns whether the light is steady enough to judge the cameras by."""
    rig, known = sweeper.shooter.rig, sweeper.baseline[camera]
    rounds = 1 if rig.manual_lamps else _ROUNDS
    sweep = sweeper.sweep(None, [camera], Recipe.of_lamps(lights, [0] * rounds, dark=True))
    if sweep.failure:
        report.add("fault", "lamps", "connection", sweep.failure.message)
        return False
    if camera not in sweep.whole:
        report.add("unchecked", "lamps", "light", f"Camera {camera} failed while it watched them. Run doctor again.")
        return True
    frames, dark = sweep.frames[camera], sweep.dark[camera]

    def fault(result: CheckResult, more: str | None = None) -> None:
        report.add("fault", "lamps", result.check, Message(failure_of(result, [camera], rig.settings).message, more))

    if (steady := check_steady_light({camera: frames}, sweeper.baseline)) and steady.failed:
        fault(steady, "If the lamps are sound, the board misses commands: check its USB cable.")
        return False
    if (exposure := check_exposure(frames, known)).failed:
        fault(exposure)
        return False
    singles, darkness = single_lamps(frames), check_dark(dark, frames, known)
    idle = sorted({*idle_lamps(dark, singles)} - shining_lamps(dark, singles))
    report.note_margins(camera, darkness)
    for lamp in idle:
        if not darkness.failed:
            check, message = "dead", f"Lamp {lamp} gives no light. Check its bulb, its relay and `relays`."
        elif len(idle) == 1:
            check, message = "stuck", f"Lamp {lamp} shines when it is switched off. Check whether its relay is stuck."
        else:
            check = "stuck or dead"
            message = f"Switching lamp {lamp} changes nothing. If it shines now, replace its relay; if not, its bulb."
        report.add("fault", f"lamp {lamp}", check, message)
    if darkness.failed and not idle:
        fault(darkness)
    elif not idle:
        report.add("ok", "lamps", "light", "Each lamp lights alone, and it is dark when all are off.")
    return True
