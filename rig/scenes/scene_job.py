"""The phases of a scene's capture: calibrate the arm's camera on the map, and shoot the views in batches."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor

from ingest.model.names import Cell
from ingest.model.scene_records import HandEyeFit
from ingest.model.verdicts import SCENE_CHECKS, Check
from ingest.writing.writer import SceneWriter
from rig.checks.result import CheckResult
from rig.control.arm_mover import Mover
from rig.control.connections import Rig
from rig.control.events import Listener, Progress
from rig.control.failures import CaptureFailure, raise_first
from rig.engine.filing import Filing
from rig.engine.judge import failure_of
from rig.engine.retries import Phase
from rig.geometry.hand_eye import CalibrationRefused
from rig.scenes.inspection import Inspected, Inspection
from rig.scenes.itinerary import Itinerary, batches, direct_stops
from rig.scenes.lighting import SceneLighting
from rig.scenes.route import Stop
from rig.scenes.scene_file import Scene
from rig.scenes.viewer import Viewer, ViewShots

_FOR_RUN_UP = "A view of this batch shows too few markers for a pose. It is shot again, and the arm now takes run-ups."


class SceneJob:
    """One scene, as a `CaptureJob`. It ends with the arms parked; after a failure they hold."""

    def __init__(
        self,
        rig: Rig,
        scene: Scene,
        mover: Mover,
        itinerary: Itinerary,
        cells: Mapping[Stop, Cell],
        writer: SceneWriter,
        pool: Executor,
        inspection: Callable[[], Inspection],
        waived: frozenset[Check],
        listen: Listener,
    ) -> None:
        self.filing = Filing(writer)
        self._rig = rig
        self._itinerary = itinerary
        self._writer = writer
        self._new_inspection = inspection
        self._listen = listen
        self._viewer = Viewer(rig, scene, mover, pool, writer, waived)
        self.shooter = self._viewer.shooter
        self._cells = cells
        self._inspection: Inspection | None = None
        self._lighting = SceneLighting(self._viewer, mover.workspace, waived, writer.manifest.light)
        self._light_in_doubt = True
        self._surveyed: dict[Stop, ViewShots] = {}

    @property
    def progress(self) -> int:
        return self.filing.most_images

    def _stops_left(self) -> list[Stop]:
        missing = self._writer.manifest.missing
        return [stop for stop in self._itinerary.stops if self._cells[stop] in missing]

    def locate(self) -> None:
        if self._stops_left():
            self._confirm_light()
            self._inspection = self._survey()

    def verify(self) -> None:
        """The survey has seen the map and its objects, and each batch sees them again."""

    def shoot(self) -> Phase:
        if not (stops := self._stops_left()):
            return Phase.AUDIT
        assert self._inspection
        self._confirm_light()
        self._shoot(self._inspection, batches(stops)[0], len(self._cells) - len(stops))
        return Phase.SHOOT

    def audit(self) -> Phase:
        """Each view has its own pose, so nothing is left to confirm."""
        return Phase.CLOSE

    def close(self) -> None:
        self._viewer.park()
        self._writer.commit(self._writer.manifest.replace(closed=True))

    def before_retry(self, failure: CaptureFailure) -> None:
        self._light_in_doubt |= any(one.cause == "light" for one in (failure, *failure.others))
        self._lighting.doubt()
        if failure.cause == "clear":
            self._viewer.allow_for_shake()

    def give_up(self, failure: CaptureFailure) -> None:
        if self._writer.manifest.images:
            self._writer.note_stop(failure.cause, failure.message, failure.cameras)

    def _survey(self) -> Inspection:
        """Calibrate, and see that the right map and objects are there, before any view is stored."""
        inspection, shot = self._new_inspection(), self._surveyed
        for stop in self._itinerary.survey:
            if stop not in shot:
                shot[stop] = self._viewer.take(stop, None)
        self._surveyed = {}
        try:
            inspected = inspection.calibrate(list(shot.values()))
        except CalibrationRefused as refusal:
            raise CaptureFailure("calibration", refusal.message) from refusal
        if not inspection.hand_eye:  # some pictures were bad, and only those are taken again
            self._surveyed = {one.taken.stop: one.taken for one in inspected if one.shown}
        raise_first(self._failures(inspected))
        manifest = self._writer.manifest
        assert inspection.hand_eye
        self._writer.amend(hand_eye=(*manifest.hand_eye, HandEyeFit.model_validate(inspection.hand_eye.model_dump())))
        return inspection

    def _shoot(self, inspection: Inspection, stops: Sequence[Stop], done: int) -> None:
        cells, direct = self._cells, set() if inspection.needs_joints else direct_stops(stops)
        batch: list[ViewShots] = []
        found: list[CaptureFailure] = []
        try:
            for stop in stops:
                batch.append(self._viewer.take(stop, cells[stop], direct=stop in direct))
                self._listen(Progress(self._writer.manifest.key, done + len(batch), len(cells), cells[stop]))
        except CaptureFailure as cut_short:
            found.append(cut_short)
        inspected, light = inspection.examine(batch), CheckResult("light", "unverified")
        try:
            if not found:
                light = self._lighting.after_batch(batch[-1], lit_as_before=all(one.lit_as_before for one in inspected))
        except CaptureFailure as cut_short:
            found.append(cut_short)
        inspection.judge(inspected, light)
        found += self._failures(inspected)
        self._file(inspection, inspected, found)
        raise_first(found)

    def _file(self, inspection: Inspection, inspected: Sequence[Inspected], found: list[CaptureFailure]) -> None:
        for one in inspected:
            self.filing.keep_damaged(one.taken.sweep, f"view {self._cells[one.taken.stop].rotation}")
        if bad := [(image, one.results) for one in inspected if not one.good for image in one.images]:
            paths = tuple(self.filing.put_aside(bad, found))
            for failure in found:
                failure.pictures = paths if failure.cause in SCENE_CHECKS else ()
        if again := [(image, one.results) for one in inspected if one.good and one.again for image in one.images]:
            self.filing.put_aside(again, [CaptureFailure("pose", _FOR_RUN_UP)])
        if inspection.suspect:
            self.filing.withdraw(inspection.suspect, "\n".join(map(str, found)))
        if good := [one for one in inspected if one.good and not one.again]:
            self.filing.keep([(image, one.results) for one in good for image in one.images])
            for one in good:
                inspection.passed(one)

    def _confirm_light(self) -> None:
        """A view that failed once must not pass later just because the light has stayed wrong."""
        if self._light_in_doubt:
            if (result := self._lighting.as_at_first(self._itinerary.survey[0])).failed:
                raise self._failure(result)
            self._writer.amend(light=self._lighting.levels)
            self._light_in_doubt = False

    def _failures(self, inspected: Sequence[Inspected]) -> list[CaptureFailure]:
        failures = {result.check: result for one in inspected[::-1] for result in one.results.values() if result.failed}
        return [self._failure(failures[check]) for check in SCENE_CHECKS if check in failures]

    def _failure(self, failed: CheckResult) -> CaptureFailure:
        return failure_of(failed, [self._viewer.camera], self._rig.settings)
