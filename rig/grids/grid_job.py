"""The phases of a grid's capture: find the table's angle, shoot angle by angle, and audit at home."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from ingest.calibration import CATEGORY as CALIBRATION
from ingest.model.names import Cell
from ingest.model.verdicts import Check
from ingest.writing.writer import GridWriter
from rig.checks.angle import check_turn, not_turned
from rig.checks.change import check_not_dimmer
from rig.checks.lamp_levels import check_lamp_levels
from rig.checks.presence import check_present
from rig.checks.result import CheckResult, worst
from rig.config.plan import Plan
from rig.control.connections import Rig
from rig.control.events import Listener, Progress, Standing
from rig.control.failures import CaptureFailure, raise_first
from rig.control.shooter import Shooter
from rig.devices import Shot
from rig.engine.judge import Results, SecondLook, failures_of, judge_camera, judge_light, share, shared_failure
from rig.engine.recipe import overhead_camera, recipe_for
from rig.engine.retries import Phase
from rig.engine.sweep import Sweep, Sweeper
from rig.grids.auditor import CONFIRMED, GUARDED, Auditor
from rig.grids.filing import FirstPicturesCheck, GridFiling
from rig.grids.homing import Homing, choose_watcher
from rig.grids.placement import HOME_DEG, PlacementAudit, References

_PLAIN_TURN_DEG = 40, 80  # less may not show on a dark object, and more may turn a symmetric one onto itself
_MOST_SUSPICIONS = 2  # in a grid. A fit to the object that is off more often is a poor fit, and each costs an audit


class GridJob:
    """One grid, as a `CaptureJob`."""

    def __init__(
        self,
        rig: Rig,
        plan: Plan,
        writer: GridWriter,
        pool: Executor,
        waived: frozenset[Check],
        listen: Listener,
        check_first: FirstPicturesCheck | None,
    ) -> None:
        self.shooter = Shooter(rig, refuse_frozen="fresh" not in waived)
        self._rig = rig
        self._writer = writer
        self._pool = pool
        self._waived = waived
        self._listen = listen
        self._cells = frozenset(plan.cells(writer.manifest.axes))
        self._recipe = recipe_for(plan, rig, waived)
        self._sweeper = Sweeper(self.shooter, pool, writer, lenient="whole" in waived)
        self._references = References(partial(writer.folders.store.references_path, writer.manifest.uuid))
        self._overhead = overhead_camera(rig, waived)
        self._cameras = {*plan.cameras, *([] if self._overhead is None else [self._overhead])}
        self._watcher = None if "angle" in waived else choose_watcher(self._sweeper.baseline, self._cameras)
        self.filing = GridFiling(writer, self._references, self._watcher, self._recipe.reference_focus, check_first)
        self._placement = placement = PlacementAudit(self._sweeper, self._references, waived)
        self._homing = Homing(placement)
        self._auditor = Auditor(placement, self._homing, writer, self.filing, waived)
        self._audits = not {*CONFIRMED, "angle"} <= waived
        self._suspicions = 0
        self._stood_still = False
        self._stuck: set[int] = set()  # the cameras that failed `focus` in the last sweep
        self._second_look = SecondLook()
        self._saw_bad_light: set[frozenset[int]] = set()  # groups of cameras
        # Until an audit has passed, a resumed grid may have anything on the table.
        self._unconfirmed = self.shooter.lost = bool(writer.manifest.images or self._references.home.thumbs)
        # The cameras that may have a hand in view.
        self._disturbed = set(self._cameras if self._unconfirmed else ())

    @property
    def missing(self) -> frozenset[Cell]:
        return self._cells & self._writer.manifest.missing

    @property
    def progress(self) -> int:
        return self.filing.most_images + len(self._references.home.thumbs)

    def locate(self) -> None:
        self.tell_standing()
        if not (self._unconfirmed or self.shooter.moved):
            self.shooter.declare(HOME_DEG)
        elif self._unconfirmed and not self._references.home.thumbs and not {*CONFIRMED} <= self._waived:
            raise CaptureFailure("setup", "This grid's reference pictures in meta/looks are missing.")
        elif self.shooter.lost:
            self._auditor.note_break()
            with self._resuming():
                self._homing.locate(self._writer.manifest.index_deg)

    def verify(self) -> None:
        """A person is not asked to turn the table home after each failure. The closing audit comes anyway."""
        self._require_still()
        if self._unconfirmed or not self._rig.manual_table:
            with self._resuming():
                self._audit()
        self._unconfirmed = False

    @contextmanager
    def _resuming(self) -> Iterator[None]:
        """What has moved between two runs will not move back, and may be another object altogether."""
        try:
            yield
        except CaptureFailure as failure:
            if self._unconfirmed and failure.cause in CONFIRMED:
                raise CaptureFailure("setup", failure.message, failure.cameras) from failure
            raise

    def shoot(self) -> Phase:
        self._require_still()
        home, work, revisits = self._references.home, self._work(), self._auditor.revisits
        if home.thumbs and self._rig.has_index and self._writer.manifest.index_deg is None:
            self._writer.amend(index_deg=self.shooter.find_index())
        try:
            if revisits and not (work and work[0][0] < revisits[0]):
                self._auditor.revisit()
                return Phase.SHOOT
            return self._shoot_angle(*work[0], self._next_angle(work)) if work else Phase.AUDIT
        except KeyboardInterrupt:
            self.filing.note_interruption(self._sweeper.last)
            raise
        finally:
            self.tell_standing()

    def audit(self) -> Phase:
        self._audit()
        return Phase.SHOOT if self.missing or self._auditor.owed else Phase.CLOSE

    def _audit(self, lasting: CaptureFailure | None = None) -> None:
        self._require_still()
        if self._audits and self._references.home.thumbs:
            self._auditor.audit(self._cameras, lasting)
        else:
            self._writer.resolve((*CONFIRMED, *GUARDED), "unverified")

    def _require_still(self) -> None:
        """Pictures with a resting hand pass now and then, so trying until they do would store it."""
        if self._disturbed and "clear" not in self._waived:
            self._placement.watch(max(self._disturbed, key=lambda n: (self._sweeper.baseline[n].steepness, n)))
        self._disturbed.clear()

    def close(self) -> None:
        self._writer.commit(self._writer.manifest.replace(closed=True))

    def before_retry(self, failure: CaptureFailure) -> None:
        self._auditor.revisits.clear()  # only straight after an audit is the table known to be right
        if failure.cause == "angle":
            self._auditor.note_break()
        for one in (failure, *failure.others):
            self._disturbed |= one.cameras if one.cause in ("clear", "unmoved") else set()

    def give_up(self, failure: CaptureFailure) -> None:
        """Release as many images as an audit still can, and leave the table where a new start expects it."""
        shooter, writer = self.shooter, self._writer
        self.before_retry(failure)
        if not (self._unconfirmed or shooter.lost):
            with suppress(CaptureFailure):
                if failure.cause not in CONFIRMED and self._auditor.owed and not self._rig.manual_table:
                    self._audit(failure)
            self._auditor.withdraw_after_move(failure)
        if writer.manifest.images and not (self._unconfirmed and writer.manifest.closed):
            writer.note_stop(failure.cause, failure.message, failure.cameras)
        with suppress(CaptureFailure):
            if self._unconfirmed:
                shooter.turn_back()
            elif not shooter.lost and not self._rig.manual_table:
                shooter.start_turn(HOME_DEG)
                shooter.finish_turn()
        self.tell_standing()

    def tell_standing(self) -> None:
        self._listen(Standing(self._writer.manifest.key, self._cells, self._cells - self.missing))

    def _work(self) -> list[tuple[float, set[int]]]:
        """The angles still to be shot, clockwise from home, each with its cameras."""
        angles = self._writer.manifest.axes.angles_deg
        work: dict[float, set[int]] = {}
        for cell in self.missing:
            work.setdefault(angles[cell.rotation], set()).add(cell.camera)
        watching = set() if self._overhead is None else {self._overhead}
        owing = {image.cell.camera for image in self._auditor.owed}
        if unknown := set().union(*work.values(), watching, owing) - self._references.home.thumbs.keys():
            work.setdefault(HOME_DEG, set()).update(unknown)
        return [(angle, work[angle] | watching) for angle in sorted(work)]

    def _next_angle(self, work: list[tuple[float, set[int]]]) -> float | None:
        """Where the table can start for while a sweep is judged. It stays home until that is on record."""
        if work[0][0] == HOME_DEG or self._rig.manual_table or self._auditor.revisits:
            return None
        return work[1][0] if work[1:] else HOME_DEG if self._audits and work[0][0] > 180 else None

    def _shoot_angle(self, angle_deg: float, cameras: set[int], then_deg: float | None) -> Phase:
        manifest, missing = self._writer.manifest, self.missing
        axes, taken = manifest.axes, set()
        planned = len(self._cells)

        def cell_of(camera: int, shot: Shot) -> Cell | None:
            wanted = angle_deg in axes.angles_deg and shot.focus_steps in axes.focus_steps
            if shot.lead_in or not (wanted and shot.light in axes.all_lights):
                return None
            rotation, focus = axes.angles_deg.index(angle_deg), axes.focus_steps.index(shot.focus_steps)
            cell = Cell(camera, rotation, axes.light_code(shot.light), focus)
            if cell not in missing or cell in taken:
                return None
            taken.add(cell)
            self._listen(Progress(manifest.key, planned - len(missing) + len(taken), planned, cell))
            return cell

        recipe = replace(self._recipe, dark=False) if self._rig.manual_lamps and angle_deg != HOME_DEG else self._recipe
        sweep = self._sweeper.sweep(angle_deg, cameras, recipe, cell_of, then_deg)
        results, light_suspect, angle_suspect = self._judge(sweep, storing={cell.camera for cell in missing})
        failures = failures_of(sweep, results, self._rig.settings)
        spoilt = self._spoilt(results) or self._suspect_hand(results)
        good = set() if spoilt else results.keys() - {n for one in failures for n in one.cameras}
        for camera in good:
            if results[camera]["focus"].verdict == "passed" or not recipe.prove_lens:
                self.shooter.prove_focus(camera, sweep.frames[camera][-1].focus_steps)
            results[camera] |= self._owed(results[camera])
        self.filing.reject(sweep, results, good, failures)
        if good:
            self.filing.commit(sweep, results, good)
            self._auditor.note_seen(angle_deg, () if light_suspect else good)
        if any(failure.cause == "clear" for failure in failures):
            self._auditor.note_disturbance(angle_deg)
        raise_first(failures)
        return Phase.AUDIT if self._audits and (light_suspect or angle_suspect) else Phase.SHOOT

    def _suspect_hand(self, results: dict[int, Results]) -> bool:
        """A resting hand can pass `clear`, while its tremor hides a lens's zoom. So a lens alone is blamed only when it
        fails again, after the view has been seen to hold still."""
        stuck = {camera for camera, found in results.items() if found["focus"].failed}
        suspect, self._stuck = bool(stuck - self._stuck) and "clear" not in self._waived, stuck
        if suspect:
            self._disturbed |= results.keys()
        return suspect

    def _owed(self, results: Results) -> Results:
        waiting = (check for check in (*CONFIRMED, *GUARDED) if self._audits and results[check].verdict == "unverified")
        return {check: replace(results[check], verdict="owed") for check in waiting}

    def _spoilt(self, results: dict[int, Results]) -> bool:
        """Whether every camera's pictures are in doubt, as they are when the overhead one could not see the angle."""
        if shared_failure(results):
            return True
        # A camera's black pictures may be the lamps' doing, unless the others can tell that the light is right.
        lit = [found["light"].verdict for found in results.values() if not found["exposure"].failed]
        if len(lit) < len(results) and {*lit} == {"unverified"}:
            return True
        if self._overhead is None:
            return False
        seen = results.get(self._overhead)
        return seen is None or seen["whole"].failed or seen["exposure"].failed

    def _judge(self, sweep: Sweep, storing: set[int]) -> tuple[dict[int, Results], bool, bool]:
        """Each camera's results, and whether a lamp, and whether the angle, calls for an audit now."""
        baseline, waived = self._sweeper.baseline, self._waived
        cameras = [] if sweep.failure else [n for group in sweep.groups for n in group if n not in sweep.failed]
        judged = self._pool.map(lambda n: judge_camera(sweep, n, baseline, waived, lens=n in storing), cameras)
        results = dict(zip(cameras, judged, strict=True))
        share(results, "dark")
        light_suspect = "light" not in waived and judge_light(sweep, results, baseline, self._references.home)
        if "light" not in waived:
            self._hold_against_earlier_tries(sweep, results)
        self._second_look.judge(results)
        if self._spoilt(results) or not sweep.whole:
            return results, False, False
        angle = CheckResult("angle", "waived") if "angle" in waived else self._angle(sweep)
        witness = self._watcher if self._watcher in results else min(sweep.whole)  # a failure is laid at that camera
        for camera, found in results.items():
            found["angle"] = angle if not angle.failed or camera == witness else found["angle"]
        if "present" not in waived:
            present = self._present(sweep)
            for found in results.values():
                found["present"] = present
        angle_suspect = angle.verdict == "unverified" and angle.figure is not None and not self._rig.manual_table
        self._suspicions += angle_suspect
        return results, light_suspect, angle_suspect and self._suspicions <= _MOST_SUSPICIONS

    def _hold_against_earlier_tries(self, sweep: Sweep, results: dict[int, Results]) -> None:
        """Only an earlier try at home can show that a lamp has dimmed since. And cameras that saw a bad light together
        are asked together again, because in other groups they may be unable to tell."""
        baseline, whole = self._sweeper.baseline, sweep.whole
        found = [check_not_dimmer(one, whole, baseline) for one in self.filing.tries if sweep.angle_deg == HOME_DEG]
        groups = {frozenset(group) for group in sweep.groups}
        for group in sorted((group for group in self._saw_bad_light - groups if group <= whole.keys()), key=sorted):
            found.append(
                check_lamp_levels({n: whole[n] for n in sorted(group)}, baseline, self._references.home).result
            )
        self._saw_bad_light |= {
            group for group in groups if any(results[n]["light"].failed for n in group & results.keys())
        }
        if failure := next((one for one in found if one and one.failed), None):
            for own in results.values():
                own["light"] = worst(own["light"], failure)

    def _angle(self, sweep: Sweep) -> CheckResult:
        if sweep.angle_deg == HOME_DEG and not self.shooter.moved:
            return CheckResult("angle", "passed", 0)  # it is what angles count from
        result = CheckResult("angle", "unverified")
        if self._watcher is not None:
            limit = self._sweeper.baseline[self._watcher].limits["angle"]
            result = check_turn(self._homing.turn_in(sweep, sweep.angle_deg), sweep.angle_deg, limit)
        if result.verdict == "unverified":
            result = self._standstill(sweep) or result
        if result.failed and result.figure and self._rig.manual_table:
            self.shooter.correct(result.figure)  # so that the person is asked again
        return result

    def _standstill(self, sweep: Sweep) -> CheckResult | None:
        """A controller counts on while its motor has no power, and on a plain print no angle can be measured."""
        angles = (HOME_DEG, *self._writer.manifest.axes.angles_deg)
        since_deg = max(
            (at for at in angles if _PLAIN_TURN_DEG[0] <= sweep.angle_deg - at <= _PLAIN_TURN_DEG[1]), default=None
        )
        slack = 2 if self._stood_still else 1  # or one try in several would pass by its noise
        self._stood_still = since_deg is not None and self._placement.looks_as_at(since_deg, sweep, slack)
        if since_deg is None or not self._stood_still:
            return None
        self._auditor.withdraw_since(since_deg, "The table seems not to have turned for these pictures.")
        return not_turned(since_deg, sweep.angle_deg)

    def _present(self, sweep: Sweep) -> CheckResult:
        """Once seen, an object that is taken away is the audit's to find."""
        manifest = self._writer.manifest
        if manifest.key.category == CALIBRATION:  # the board is a print, and no object
            return CheckResult("present", "passed")
        seen = next((one for one in manifest.findings if (one.check, one.verdict) == ("present", "passed")), None)
        if seen:
            return CheckResult("present", "passed", seen.figure, limit=seen.limit)
        return check_present(sweep.whole, self._sweeper.baseline)
