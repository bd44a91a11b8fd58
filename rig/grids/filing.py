"""Files a grid's judged sweeps, with the reference pictures of each angle."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from operator import attrgetter

from ingest.model.names import GridKey
from ingest.model.records import Finding, Manifest
from ingest.store import aside
from ingest.writing.writer import GridWriter
from rig.checks.references import Reference, Thumbs, first_thumbs
from rig.checks.result import CheckResult
from rig.control.failures import CaptureFailure
from rig.engine.filing import Filing, finding_of
from rig.engine.judge import Results
from rig.engine.sweep import Sweep
from rig.grids.placement import HOME_DEG, References

# Sees a new grid's first pictures before any is committed, and can end the capture by raising.
FirstPicturesCheck = Callable[[GridKey, Reference], None]
_MOST_TRIES = 8


class GridFiling(Filing[Manifest]):
    """Commits a sweep's good pictures, and sets the others aside."""

    def __init__(
        self,
        writer: GridWriter,
        references: References,
        watcher: int | None,
        focus_steps: int,
        check_first: FirstPicturesCheck | None,
    ) -> None:
        super().__init__(writer)
        self._references = references
        self._watcher = watcher
        self._focus_steps = focus_steps
        self._check_first = check_first
        self.tries = self._earlier_tries()  # the first pictures of each try at home that was given up

    def _earlier_tries(self) -> list[Thumbs]:
        """Those of earlier runs, or else a lamp that stopped one run would pass in the next."""
        store, grid = self._writer.folders.store, self._writer.manifest
        name = store.references_path(grid.uuid, HOME_DEG).name
        alike = (
            Reference.load(folder / name).earliest
            for folder, tried in aside.manifests(store, Manifest, grid.key, "rejected", "interrupted")
            if (tried.calibration, tried.settings["cameras"]) == (grid.calibration, grid.settings["cameras"])
        )
        return [] if self._references.home.thumbs else [thumbs for thumbs in alike if thumbs][:_MOST_TRIES]

    def reject(
        self, sweep: Sweep, results: dict[int, Results], good: Collection[int], failures: list[CaptureFailure]
    ) -> None:
        """Everything that did not come whole from a `good` camera."""
        self.keep_damaged(sweep, f"{sweep.angle_deg:g} degrees")
        earliest: Thumbs = {}
        if failures and sweep.angle_deg == HOME_DEG and not any(map(_other_lamps_shone, results.values())):
            earliest = first_thumbs(sweep.frames)
            self.tries = [*self.tries, earliest][:_MOST_TRIES]
        if judged := [(i, results.get(i.cell.camera)) for i in sweep.images if i.cell.camera not in good]:
            seen = replace(self._seen(sweep, sweep.whole.keys()), earliest=earliest)
            paths = self.put_aside(judged, failures, (sweep.angle_deg, seen.to_bytes()))
            for failure in failures:
                pairs = zip(judged, paths, strict=True)
                failure.pictures = tuple(path for (image, _), path in pairs if image.cell.camera in failure.cameras)

    def note_interruption(self, sweep: Sweep | None) -> None:
        """Of a grid with nothing on record, keep how the light was. A lamp may fade before the next run."""
        if sweep and not self._references.home.thumbs:
            sweep.collect()
            if earliest := first_thumbs(sweep.frames):
                seen = HOME_DEG, Reference(earliest=earliest).to_bytes()
                self._writer.reject((), (), "The first angle was interrupted.", seen, "interrupted")

    def commit(self, sweep: Sweep, results: dict[int, Results], good: Collection[int]) -> None:
        first = sweep.angle_deg == HOME_DEG and not self._references.home.thumbs
        seen = self._references.add(sweep.angle_deg, self._seen(sweep, good))
        if first and self._check_first:
            self._check_first(self._writer.manifest.key, seen)
        judged = [(image, results[image.cell.camera]) for image in sweep.images if image.cell.camera in good]
        self.keep(judged, (sweep.angle_deg, seen.to_bytes()))
        if first:
            self._writer.flush()  # once the table has left, a later run can find home only by these pictures

    def start_over(self, cameras: Collection[int], reason: str) -> None:
        """Withdraw these cameras' images that are owed, and forget their home where no other image rests on it."""
        images = [image for image in self._writer.manifest.images if image.cell.camera in cameras]
        self.withdraw({image.cell for image in images if "owed" in image.doubts.values()}, reason)
        home = self._references.forget({*cameras} - {image.cell.camera for image in self._writer.manifest.images})
        self._writer.commit(self._writer.manifest, references=(HOME_DEG, home.to_bytes()))

    def note_audit(self, results: Mapping[int, Iterable[CheckResult]]) -> None:
        """Keep an audit's figures, by camera. They stand with the first angle's findings."""
        findings = (finding_of(result, camera, 0) for camera, found in results.items() for result in found)
        self._writer.amend(findings=self._writer.manifest.with_findings(findings).findings)

    def last_audit(self, camera: int, result: CheckResult) -> Finding | None:
        """What `note_audit` has kept of this check, in this run or an earlier one, unless its limit was another."""
        key = attrgetter("camera", "rotation", "check", "limit")
        wanted = key(finding_of(result, camera, 0))
        return next((one for one in self._writer.manifest.findings if key(one) == wanted), None)

    def _seen(self, sweep: Sweep, cameras: Collection[int]) -> Reference:
        first = next((shot for group in sweep.groups if (shot := frozenset(group) & set(cameras))), frozenset())
        frames = {camera: seen for camera, seen in sweep.frames.items() if camera in cameras}
        return Reference.of(frames, self._watcher, self._focus_steps, first)


def _other_lamps_shone(results: Results) -> bool:
    """As when a relay is stuck, or two lamps are swapped, which fails `light` outright and not by a limit."""
    return results["dark"].failed or (results["light"].failed and results["light"].limit is None)
