"""Shoots one grid, angle by angle, until it is whole or a trouble will not pass."""

from collections.abc import Callable, Collection
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace

from ingest.axes import LIGHTS
from ingest.names import Cell, GridKey
from ingest.records import Finding, ImageRecord
from ingest.verdicts import Check, Doubt
from ingest.writer import GridWriter
from rig.checks.angle import check_turn
from rig.checks.result import Result
from rig.connections import Rig
from rig.events import Listener, Progress, Retrying, RigFree
from rig.judge import SHARED, UNJUDGED, Results, judge_camera, share, troubles
from rig.plan import Plan
from rig.references import Reference
from rig.scene_watch import HOME_DEG, Audit, SceneWatch
from rig.shooter import Shooter, Shot
from rig.sweep import Recipe, Sweep, Sweeper
from rig.trouble import Patience, Trouble

_SUSPECT_MISFIT = 0.09

# Sees a new grid's first pictures before any is committed, and can end the capture by raising.
Vet = Callable[[GridKey, Reference], None]


class AnotherScene(Trouble):
    """The table does not show what an unfinished grid's images show."""


def overhead_camera(rig: Rig, waived: Collection[Check]) -> int | None:
    """It watches the table even where the plan does not list it."""
    return None if "angle" in waived else rig.settings.overhead


def recipe_for(plan: Plan, rig: Rig, waived: Collection[Check]) -> Recipe:
    """The plan's shots at an angle, and what the checks need besides: each lamp alone, and each light twice."""
    lights = list(plan.lamp_sets)
    if not {"light", "dark", "object", "angle"} <= set(waived):
        used = frozenset().union(*lights)
        used = used if len(used) > 1 else rig.all_lamps
        lights += [used, *(frozenset({lamp}) for lamp in sorted(used))]
    steps = sorted(plan.focus_steps)
    if len(steps) == 1 and not {"light", "clear"} <= set(waived):
        steps *= 2
    widest_first = sorted(set(lights), key=lambda lamps: (-len(lamps), sorted(lamps)))
    return Recipe(widest_first, steps, dark="dark" not in waived, prove_lens="focus" not in waived)


class GridRun:
    def __init__(
        self,
        rig: Rig,
        plan: Plan,
        writer: GridWriter,
        pool: Executor,
        waived: frozenset[Check],
        listen: Listener,
        vet: Vet | None,
    ) -> None:
        self.reshot = 0
        self._rig = rig
        self._plan = plan
        self._writer = writer
        self._waived = waived
        self._listen = listen
        self._vet = vet
        self._overhead = overhead_camera(rig, waived)
        self._recipe = recipe_for(plan, rig, waived)
        self._shooter = Shooter(rig, refuse_frozen="fresh" not in waived)
        self._sweeper = Sweeper(self._shooter, pool, writer, lenient="whole" in waived)
        self._watch = SceneWatch(self._sweeper, writer, self._overhead, waived)
        self._cells = set(plan.cells(writer.manifest.axes))
        self._patience = Patience()
        self._resuming = self._audit_due = self._shooter.lost = bool(
            writer.manifest.images or self._watch.reference(HOME_DEG).thumbs
        )
        self._last_audit = Audit()
        self._innocent_misfit = _SUSPECT_MISFIT

    @property
    def missing(self) -> set[Cell]:
        return self._cells & self._writer.manifest.missing

    def run(self) -> None:
        """Raises the Trouble that would not pass."""
        try:
            while self.missing or not self._writer.manifest.closed:
                try:
                    self._step()
                except Trouble as trouble:
                    self._recover(trouble)
        finally:
            if not self._rig.manual_lamps:
                with suppress(Trouble):
                    self._shooter.switch(frozenset())
        self._listen(RigFree(self._writer.manifest.key))

    def _step(self) -> None:
        home = self._watch.reference(HOME_DEG)
        if self._resuming and not home.thumbs and not {"object", "aim"} <= self._waived:
            raise AnotherScene("object", "The pictures that this grid's scene is known by are lost.")
        if self._shooter.lost and (self._resuming or self._shooter.moved):
            self._watch.locate(self._writer.manifest.index_deg)
            self._audit_due = True
        elif self._shooter.lost or not (self._resuming or self._shooter.moved):
            self._shooter.declare(HOME_DEG)
        if self._audit_due and home.thumbs:
            self._audit()
        self._resuming = self._audit_due = False
        if home.thumbs and self._rig.has_index and self._writer.manifest.index_deg is None:
            self._writer.manifest = self._writer.manifest.replace(index_deg=self._shooter.find_index())
        if work := self._work():
            self._shoot(*work[0], then_deg=work[1][0] if work[1:] else HOME_DEG)
        else:
            self._audit()
            self._writer.commit(self._writer.manifest.replace(closed=not self.missing))

    def _work(self) -> list[tuple[float, set[int]]]:
        """The angles still to be shot, clockwise from home, each with its cameras."""
        angles = self._writer.manifest.axes.angles_deg
        work: dict[float, set[int]] = {}
        for cell in self.missing:
            work.setdefault(angles[cell.rotation], set()).add(cell.camera)
        watching = set() if self._overhead is None else {self._overhead}
        if unknown := set().union(*work.values(), watching) - self._watch.reference(HOME_DEG).thumbs.keys():
            work.setdefault(HOME_DEG, set()).update(unknown)
        return [(angle, work[angle] | watching) for angle in sorted(work)]

    def _shoot(self, angle_deg: float, cameras: set[int], then_deg: float) -> None:
        manifest, missing = self._writer.manifest, self.missing
        axes, taken = manifest.axes, set()
        planned = len(self._cells)

        def cell_of(camera: int, shot: Shot) -> Cell | None:
            if not shot.lit or angle_deg not in axes.angles_deg or shot.focus_steps not in axes.focus_steps:
                return None
            rotation, focus = axes.angles_deg.index(angle_deg), axes.focus_steps.index(shot.focus_steps)
            cell = Cell(camera, rotation, LIGHTS.index(shot.lamps), focus)
            if cell not in missing or cell in taken or shot.lead_in:
                return None
            taken.add(cell)
            self._listen(Progress(manifest.key, planned - len(missing) + len(taken), planned))
            return cell

        # Until home is on record, nothing could tell whether the table came back to it.
        at_home = angle_deg == HOME_DEG
        recipe = replace(self._recipe, dark=False) if self._rig.manual_lamps and not at_home else self._recipe
        early = None if at_home or self._rig.manual_table else then_deg
        sweep = self._sweeper.sweep(angle_deg, cameras, recipe, cell_of, early)
        results, suspect = self._judge(sweep, storing={cell.camera for cell in missing})
        found = troubles(sweep, results, self._rig.settings)
        good = results.keys() - {camera for trouble in found for camera in trouble.cameras}
        if any(trouble.cause in SHARED for trouble in found) or (
            self._overhead is not None and self._overhead not in good and self._blind(results)
        ):
            good = set()
        if good and suspect and not found:
            try:
                self._audit(held=results)
            except Trouble as trouble:
                found, good = [trouble], set()
        self._file(sweep, results, good, found)
        if found:
            self._audit_due |= any(trouble.cause == "clear" for trouble in found)
            raise found[0]
        if sweep.damaged and not sweep.images:
            self._watch.raise_any(sweep)

    def _blind(self, results: dict[int, Results]) -> bool:
        """Whether the overhead camera failed in a way that leaves the angle unseen."""
        seen = results.get(-1 if self._overhead is None else self._overhead)
        return seen is None or seen["whole"].failed or seen["exposure"].failed

    def _judge(self, sweep: Sweep, storing: set[int]) -> tuple[dict[int, Results], bool]:
        """Each camera's results, and whether an audit must pass before they count."""
        flat = self._writer.manifest.key.category == "calibration"
        cameras = [] if sweep.trouble else [number for number in sweep.shots if number not in sweep.failed]
        results = {n: judge_camera(sweep, n, self._waived, stored=n in storing, flat=flat) for n in cameras}
        share(results, "dark")
        home = self._watch.reference(HOME_DEG)
        suspect = sweep.angle_deg == HOME_DEG and bool(home.thumbs)
        if sweep.angle_deg == HOME_DEG and "angle" not in self._waived:
            for result in results.values():
                result["angle"] = Result("angle", "passed", 0)  # it is what angles count from
        elif (
            self._overhead in results
            and not any(found[c].failed for found in results.values() for c in SHARED)
            and not self._blind(results)
        ):
            assert self._overhead is not None
            turn = self._watch.turn_seen(sweep, sweep.angle_deg)
            angle = results[self._overhead]["angle"] = check_turn(turn, sweep.angle_deg)
            share(results, "angle")
            if angle.failed and angle.figure:
                self._shooter.correct(angle.figure)
            suspect = turn.misfit > self._innocent_misfit
            # A scene that always fits badly, such as a tall shiny toy, should cost one audit and not one an angle.
            self._innocent_misfit = max(self._innocent_misfit, 1.5 * turn.misfit if suspect else 0)
        return results, suspect

    def _file(self, sweep: Sweep, results: dict[int, Results], good: Collection[int], found: list[Trouble]) -> None:
        """Commit the good cameras' images, and set the others aside."""
        writer = self._writer
        for camera in good:
            if results[camera]["focus"].verdict == "passed" or not self._recipe.prove_lens:
                self._rig.lens[camera] = sweep.looks[camera][-1].focus_steps
        for camera, damage in sweep.damaged.items():
            frames = {f"c{camera:02d}-{n}.raw": data for n, (_, data) in enumerate(damage)}
            writer.keep_damaged(frames, f"Camera {camera} at {sweep.angle_deg:g} degrees: {damage[0][0]}.")
            self.reshot += len(damage)
        kept = [_with_doubts(image, results) for image in sweep.images if image.cell.camera in good]
        rejected = [_with_doubts(image, results) for image in sweep.images if image.cell.camera not in good]
        if rejected:
            self.reshot += len(rejected)
            seen = Reference.of(
                {camera: sweep.looks[camera] for camera in results if camera in sweep.looks}, self._overhead
            )
            reason = "\n".join(map(str, found))
            writer.reject(rejected, _findings(rejected, results), reason, (sweep.angle_deg, seen.to_bytes()))
        if good:
            known = len(self._watch.reference(sweep.angle_deg).thumbs)
            seen = self._watch.remember(
                sweep.angle_deg, Reference.of({n: sweep.looks[n] for n in good}, self._overhead)
            )
            if self._vet and not known and sweep.angle_deg == HOME_DEG:
                self._vet(writer.manifest.key, seen)
            manifest = writer.manifest.with_findings(_findings(kept, results)).replace(closed=False)
            writer.commit(manifest, kept, (sweep.angle_deg, seen.to_bytes()))
            if not known and sweep.angle_deg == HOME_DEG:
                writer.flush()  # once the table has left, a later run can find home only by these pictures
            if kept or len(seen.thumbs) > known:
                self._patience = Patience()

    def _audit(self, held: dict[int, Results] | None = None) -> None:
        """Raises if the scene has changed. `held` are results that wait for the outcome."""
        if {"object", "aim", "angle"} <= self._waived or self._rig.manual_table:
            return  # no hand brings the table back closely enough to compare pictures
        writer = self._writer
        cameras = {
            *self._plan.cameras,
            *(image.cell.camera for image in writer.manifest.images if "aim" in image.doubts),
        }
        audit = self._last_audit = self._watch.audit(cameras)
        if audit.slipped:
            unseen = [i for i in writer.manifest.images if i.doubts.get("angle") == i.doubts.get("aim") == "unverified"]
            self._withdraw({image.cell for image in unseen}, "The table slipped, and their angle could not be seen.")
        cause = audit.trouble.cause if audit.trouble else None
        if cause != "object":
            writer.manifest = writer.manifest.resolved(audit.same, ("aim", "object"), None)
        if audit.trouble:
            raise audit.trouble
        self._patience.devices_work()
        if audit.slipped and held and any(result["angle"].verdict == "unverified" for result in held.values()):
            raise Trouble("angle", "The `angle` check failed: the table slipped. Check its belt and motor current.")

    def _withdraw(self, cells: set[Cell], reason: str) -> None:
        if cells:
            self._writer.withdraw(cells, reason)
            self.reshot += len(cells)

    def _recover(self, trouble: Trouble) -> None:
        moved = trouble is self._last_audit.trouble and trouble.cause in ("object", "aim")
        elsewhere = self._resuming and trouble.cause in ("object", "aim")
        passing = not elsewhere and trouble.cause != "aim"
        pause_s = self._patience.pause_s(trouble.cause, self._rig.clock.now(), passing=passing)
        if pause_s is None:
            if not moved and not self._resuming and not self._shooter.lost:
                with suppress(Trouble):  # vouch for as many of the stored images as still can be
                    self._audit()
            audit = self._last_audit
            if audit.trouble and audit.trouble.cause in ("object", "aim"):
                # Between two runs anything may have been put on the table, which says nothing against stored images.
                late = self._watch.shot_after(audit, self._writer.manifest, wary=not self._resuming)
                self._withdraw(late, str(audit.trouble))
            if self._writer.manifest.images:
                self._writer.commit(self._writer.manifest)
            # Whoever then starts the grid again with --yes vouches for the object as they left it.
            with suppress(Trouble):
                if self._resuming:
                    self._shooter.turn_back()
                elif not self._shooter.lost and not self._rig.manual_table:
                    self._shooter.start_turn(HOME_DEG)
                    self._shooter.finish_turn()
            raise AnotherScene(trouble.cause, str(trouble)) if elsewhere else trouble
        self._listen(Retrying(trouble.cause, str(trouble)))
        if trouble.cause in ("dark", "light", "exposure", "clear", "object"):
            self._shooter.reset_lamps()  # a board without answers may have missed a command
        if trouble.cause in ("whole", "exposure", "focus", "light"):
            for camera in trouble.cameras:  # it may have reset itself to automatic modes
                self._rig.drop_camera(camera)
        self._audit_due |= trouble.cause in ("angle", "clear", "object", "aim")
        if pause_s:
            with suppress(Trouble):
                self._shooter.finish_turn()
            self._shooter.sleep(pause_s)


def _with_doubts(image: ImageRecord, results: dict[int, Results]) -> ImageRecord:
    """A failed check stands as `accepted`, which is the only way that such an image can leave aside/."""
    found = results.get(image.cell.camera)
    doubts: dict[Check, Doubt] = {
        check: "accepted" if result.verdict == "failed" else result.verdict
        for check, result in (found or UNJUDGED).items()
        if result.verdict != "passed"
    }
    return image.model_copy(update={"doubts": doubts})


def _findings(images: list[ImageRecord], results: dict[int, Results]) -> list[Finding]:
    return [
        Finding(check=check, camera=camera, rotation=rotation, verdict=result.verdict, figure=result.figure)
        for camera, rotation in sorted({image.cell[:2] for image in images})
        for check, result in results.get(camera, {}).items()
    ]
