"""Tests the turntable: does it go where it is sent, and come back to where it was?"""

from collections.abc import Collection
from contextlib import suppress

from ingest.errors import Message
from rig.checks.angle import check_turn
from rig.checks.references import Reference
from rig.checks.result import CheckResult, worst
from rig.control.failures import CaptureFailure
from rig.doctor.cameras import check_delivery
from rig.doctor.report import Report
from rig.engine.judge import failure_of
from rig.engine.sweep import Sweep, Sweeper
from rig.grids.homing import Homing, choose_watcher
from rig.grids.placement import HOME_DEG, PlacementAudit, References

# Once round, with one move backwards, which shows play in the drive. No quarter turns: a grid of roads fits those.
_STOPS_DEG = (50.0, 170.0, 130.0, 290.0)
_SUBJECTS = {"unmoved": "scene", "clear": "scene", "angle": "turntable", "light": "lamps"}
_REMEDIES = {"aim": "Tighten its mount.", "unmoved": "Fix both so that they cannot slide."}


def check_table(sweeper: Sweeper, home: Sweep, cameras: Collection[int], report: Report) -> None:
    """`home` is what these cameras saw before the table moved. The table ends there, whatever is found."""
    shooter, references = sweeper.shooter, References()
    watcher = choose_watcher(sweeper.baseline, cameras)
    frames = {number: home.frames[number] for number in cameras}
    focus_steps = min((frame.focus_steps for seen in frames.values() for frame in seen), key=abs, default=0)
    references.add(HOME_DEG, Reference.of(frames, watcher, focus_steps, frozenset(cameras)))
    audit = PlacementAudit(sweeper, references, ())
    homing = Homing(audit)
    try:
        stops = [_stop_at(angle_deg, audit, homing, report) for angle_deg in _STOPS_DEG]
        if shooter.rig.has_index:
            report.add("ok", "turntable", "index", f"The index switch closes at {shooter.find_index():.1f} degrees.")
        moved, slip_deg = _come_home(audit, homing, cameras, report) if cameras else (None, None)
        _report_angles([] if moved and moved.cause == "unmoved" else stops, watcher, audit, report)
        if slip_deg and not any(stop.failed for stop in stops):
            message = f"It slips: it came back {abs(slip_deg):.1f} degrees from its start."
            report.add("fault", "turntable", "repeat", f"{message} Check its belt, motor current and `steps_per_turn`.")
        if moved:
            raise moved
    except CaptureFailure as failure:
        _report_failure(failure, report)
    with suppress(CaptureFailure):  # it has been reported
        if not shooter.lost:
            shooter.start_turn(HOME_DEG)
            shooter.finish_turn()


def _stop_at(angle_deg: float, audit: PlacementAudit, homing: Homing, report: Report) -> CheckResult:
    home = audit.references.home
    audit.shooter.start_turn(angle_deg)
    audit.shooter.finish_turn()
    if home.watcher is None or check_delivery(sweep := audit.glance(angle_deg, [home.watcher], home.lights), report):
        return CheckResult("angle", "unverified")
    return check_turn(homing.turn_in(sweep, angle_deg), angle_deg, audit.baseline[home.watcher].limits["angle"])


def _come_home(
    audit: PlacementAudit, homing: Homing, cameras: Collection[int], report: Report
) -> tuple[CaptureFailure | None, float | None]:
    """Returns what has moved on the table or about it, and how far the table has slipped."""
    comparison = audit.compare(HOME_DEG, cameras)
    slip_deg = homing.correct_slip(comparison) if comparison.changed else None
    if slip_deg:
        comparison = audit.compare(HOME_DEG, cameras)
    check_delivery(comparison.sweep, report)
    if moved := audit.blame(comparison):
        return moved, slip_deg
    for camera, results in comparison.results.items():
        report.note_margins(camera, *results)
    if comparison.same and not slip_deg:
        report.add("ok", "turntable", "repeat", "After a whole turn, the cameras see what they saw before it.")
    return None, slip_deg


def _report_angles(stops: list[CheckResult], watcher: int | None, audit: PlacementAudit, report: Report) -> None:
    measured = [stop for stop in stops if stop.verdict != "unverified"]
    if watcher is None or not measured:
        message = "Its angle shows only on a still, patterned print, to an overhead camera or a calibrated high one."
        report.add("unchecked", "turntable", "angle", message)
        return
    result = worst(*measured)
    report.note_margins(watcher, result)
    if result.failed:
        report.add("fault", "turntable", "angle", failure_of(result, [watcher], audit.baseline.settings).message)
    else:
        error_deg = abs(result.figure or 0)
        report.add("ok", "turntable", "angle", f"It stops within {error_deg:.1f} degrees of where it is sent.")


def _report_failure(failure: CaptureFailure, report: Report) -> None:
    parts = (one.replace("this grid", "this test") if isinstance(one, str) else one for one in failure.message.parts)
    message = Message(*parts, _REMEDIES.get(failure.cause))
    if failure.cause in ("aim", "whole"):
        report.add("fault", f"camera {min(failure.cameras)}", failure.cause, message)
    elif failure.cause in _SUBJECTS:
        report.add("fault", _SUBJECTS[failure.cause], failure.cause, message)
    else:
        report.add("fault", failure.subject, "connection", message)
