"""Runs the checks on a sweep, and turns those that fail into failures with a message."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ingest.errors import Message
from ingest.model.verdicts import GRID_CHECKS, Check
from rig.checks.baseline import Baseline, CameraBaseline
from rig.checks.change import check_clear, check_steady_light
from rig.checks.focus import check_focus
from rig.checks.lamp_levels import check_lamp_levels
from rig.checks.light import check_dark, check_exposure, check_same_lamp, check_sums
from rig.checks.references import Reference
from rig.checks.result import CheckResult, worst
from rig.config.settings import RigSettings
from rig.control.failures import CaptureFailure, also
from rig.engine.sweep import Sweep
from rig.pixels import sends_damage

# What one camera sees of these puts every camera's pictures in doubt.
SHARED: tuple[Check, ...] = ("dark", "light", "clear", "angle", "present")
# A dead lamp also upsets the checks after it, so the first failure names the cause.
_BY_BLAME: tuple[Check, ...] = ("whole", "dark", "exposure", "light", "clear", "angle", "present", "focus")
_WHOLE_LAMP = 0.7

Results = dict[Check, CheckResult]
UNJUDGED: Results = {check: CheckResult(check, "unverified") for check in GRID_CHECKS if check != "swapped"}


def judge_camera(sweep: Sweep, camera: int, baseline: Baseline, waived: Collection[Check], *, lens: bool) -> Results:
    """The checks that need one camera's frames alone. `lens` is false where its focus does not matter."""
    made = {result.check: result for result in _camera_checks(sweep, camera, baseline[camera], waived, lens)}
    return UNJUDGED | made | {check: CheckResult(check, "waived") for check in waived if check in GRID_CHECKS}


def _camera_checks(
    sweep: Sweep, camera: int, known: CameraBaseline, waived: Collection[Check], lens: bool
) -> Iterator[CheckResult]:
    yield CheckResult("fresh", "passed")  # or the driver would not have handed them over
    damage = sweep.damaged.get(camera, [])
    if camera in sweep.incomplete:
        yield CheckResult("whole", "failed", len(damage), sends_damage("{camera}", damage[0][0]))
        return
    yield CheckResult("whole", "passed", len(damage))
    frames = sweep.frames[camera]
    if "dark" not in waived and camera in sweep.dark:
        yield check_dark(sweep.dark[camera], frames, known)
    if "exposure" not in waived:
        yield (exposure := check_exposure(frames, known))
        if exposure.failed:
            return
    if "clear" not in waived:
        yield check_clear(frames, known)
    if "focus" not in waived and lens and camera not in sweep.fixed_focus:
        yield check_focus(frames, sweep.focus_before.get(camera), known)


def judge_light(sweep: Sweep, results: Mapping[int, Results], baseline: Baseline, home: Reference) -> bool:
    """Adds `light` to the results. Returns whether a lamp may have changed although the pictures cannot tell."""
    suspect = False
    for group in sweep.groups:
        usable = (n for n in group if n in results and not any(results[n][c].failed for c in ("whole", "exposure")))
        frames = {camera: sweep.frames[camera] for camera in usable}
        if not frames:
            continue
        levels, steady = check_lamp_levels(frames, baseline, home), check_steady_light(frames, baseline)
        suspect |= levels.suspect
        disturbed = [results[camera]["clear"] for camera in frames if results[camera]["clear"].failed]
        for camera, seen in frames.items():
            result = worst(
                levels.result, *filter(None, (steady, check_sums(seen, baseline[camera]), check_same_lamp(seen)))
            )
            if not result.failed:
                result = replace(
                    result if levels.result.verdict == "passed" else levels.result, near_miss=result.near_miss
                )
            elif disturbed and not (steady and (steady.figure or 0) > _WHOLE_LAMP):
                # A hand changes the light a little, and a lamp that fails also moves the shadows.
                result = CheckResult("light", "unverified")
            results[camera]["light"] = result
    return suspect


class SecondLook:
    """Has a sweep shot again after a near miss. Two in a row are usual for this rig, and so all later ones pass."""

    def __init__(self) -> None:
        self._in_a_row = 0

    def judge(self, results: Mapping[int, Results]) -> None:
        """Makes failures of the near misses that are to be shot again."""
        if self._in_a_row > 1 or shared_failure(results):
            return
        near = [(found, one) for found in results.values() for one in found.values() if one.near_miss]
        self._in_a_row = self._in_a_row + 1 if near else 0
        for found, one in near if self._in_a_row == 1 else ():
            found[one.check] = replace(one, verdict="failed", message=one.near_miss)


def shared_failure(results: Mapping[int, Results]) -> bool:
    return any(one.failed for found in results.values() for one in found.values() if one.check in SHARED)


def share(results: Mapping[int, Results], check: Check) -> None:
    """Give every camera the result of the one that passed this check."""
    if made := next((found[check] for found in results.values() if found[check].verdict == "passed"), None):
        for found in results.values():
            found[check] = made


def failures_of(sweep: Sweep, results: Mapping[int, Results], rig: RigSettings) -> list[CaptureFailure]:
    """Everything that went wrong, the likeliest cause first."""
    found = [sweep.failure] if sweep.failure else []
    found += [CaptureFailure("camera", error.message, [number]) for number, error in sweep.failed.items()]
    for check in _BY_BLAME:
        if cameras := [number for number, result in results.items() if result[check].failed]:
            found.append(failure_of(results[cameras[0]][check], cameras, rig))
    return found


def failure_of(result: CheckResult, cameras: list[int], rig: RigSettings) -> CaptureFailure:
    """For a check that these cameras failed."""
    name = rig.camera(cameras[0]).name(cameras[0])
    message = result.message.replace("{camera}", name[0].lower() + name[1:])
    return CaptureFailure(
        result.check, Message(f"The `{result.check}` check failed: {message}", also(cameras[1:])), cameras
    )
