"""Decides when a grid's images may be handed out.

A bumped camera, a nudged object or a slipped table need not show at the angle being shot. So each image is committed
with its audit owed, and is released once the table has come back home and everything there is as it was. That proves
nothing for images from before a break, such as a slip, a lost count or an interrupted run. Their angles are revisited
and compared with their own reference pictures first, and reshot if they differ.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from ingest.model.names import Cell
from ingest.model.records import ImageRecord
from ingest.model.verdicts import Check
from ingest.writing.writer import GridWriter
from rig.checks.result import CheckResult
from rig.control.failures import CaptureFailure
from rig.engine.judge import failure_of
from rig.grids.filing import GridFiling
from rig.grids.homing import Homing
from rig.grids.placement import HOME_DEG, Comparison, PlacementAudit

CONFIRMED: tuple[Check, ...] = ("aim", "unmoved")  # a passed audit makes these passed
GUARDED: tuple[Check, ...] = ("angle", "light")  # it rules out a lasting fault in these, where a sweep could not tell
_SLIP_SHARE = 0.75  # of the angle's limit: a smaller correction leaves the stored angles right
_MOST_RESHOOTS = 2
_CLEARLY_LESS = 0.7


class Auditor:
    """Runs one grid's audits and revisits, and releases or withdraws its images."""

    def __init__(
        self,
        placement: PlacementAudit,
        homing: Homing,
        writer: GridWriter,
        filing: GridFiling,
        waived: Collection[Check],
    ) -> None:
        self.revisits: list[float] = []  # the angles that the last audit could not release
        self._placement = placement
        self._homing = homing
        self._writer = writer
        self._filing = filing
        self._waived = waived
        self._rig = placement.shooter.rig
        self._unbroken: set[tuple[int, float]] = set()  # the cameras and angles that were seen since the last break
        self._reshoots: Counter[float] = Counter()
        self._moved: Comparison | None = None  # the last audit, if it found a move

    @property
    def owed(self) -> list[ImageRecord]:
        return [image for image in self._writer.manifest.images if "owed" in image.doubts.values()]

    def note_seen(self, angle_deg: float, cameras: Collection[int]) -> None:
        self._unbroken |= {(camera, angle_deg) for camera in cameras}

    def note_break(self) -> None:
        self._unbroken.clear()

    def note_disturbance(self, angle_deg: float) -> None:
        """A hand that is seen at this angle may have rested in view, unseen, since the angle before."""
        since_deg = max((at for _, at in self._unbroken if at < angle_deg), default=angle_deg)
        self._unbroken = {seen for seen in self._unbroken if seen[1] < since_deg}

    def audit(self, cameras: Collection[int], lasting: CaptureFailure | None = None) -> None:
        """Compare at home, and release what that proves. Raises CaptureFailure for whatever it finds wrong.

        `lasting` is the failure on which the capture gives up.
        """
        placement, self.revisits, self._moved = self._placement, [], None
        cameras = {*cameras, *(image.cell.camera for image in self.owed)}
        comparison = self._compare_at_home(cameras)
        for camera, (aim, unmoved) in comparison.results.items():
            comparison.results[camera] = self._held_to_last(camera, aim), self._held_to_last(camera, unmoved)
        self._filing.note_audit(comparison.results)
        self._doubt_first_light(comparison, lasting)
        moved = placement.blame(comparison)
        if moved and moved.cause in self._waived:
            self._release(comparison.changed, comparison, proven=False)
            moved = None
        # One camera's word against another's does not show that the object stayed.
        if not moved or (placement.object_stayed(comparison) and len(comparison.same) > len(comparison.changed)):
            self._release(comparison.same, comparison, proven=not self._rig.manual_table)
        if moved:
            self._moved = comparison
            self._unbroken = {seen for seen in self._unbroken if moved.cause == "aim" and seen[0] in comparison.same}
            raise moved
        placement.raise_device_failures(comparison.sweep)
        if comparison.relit and (self.owed or not comparison.results):
            self._unbroken -= {self._place(image) for image in self.owed}
            raise failure_of(comparison.relit, sorted(comparison.sweep.whole)[:1], self._rig.settings)
        self.revisits = sorted({self._place(image)[1] for image in self.owed} - {HOME_DEG})

    def _held_to_last(self, camera: int, result: CheckResult) -> CheckResult:
        """A move at the very limit passes at one try in several. So a figure that failed must first fall clearly."""
        last = self._filing.last_audit(camera, result)
        still = last and last.verdict == "failed" and (result.figure or 0) > _CLEARLY_LESS * (last.figure or 0)
        return replace(result, verdict="failed") if still else result

    def _doubt_first_light(self, comparison: Comparison, lasting: CaptureFailure | None) -> None:
        """Where no check could tell the light of a camera's first pictures, a later one can show that it was wrong."""
        unsure = {image.cell.camera for image in self.owed if image.doubts.get("light") == "owed"}
        if comparison.relit:
            return
        if cameras := unsure & comparison.mislit:
            reason = "A lamp gave another light during these cameras' first pictures than during the others'."
            self._start_over(cameras, CaptureFailure("light", f"{reason} Check for a loose lamp or a stuck relay."))
        elif unsure and lasting and lasting.cause == "light":  # a lamp is wrong now, and is as it was at the start
            self._start_over(comparison.results.keys(), lasting)

    def _start_over(self, cameras: Collection[int], failure: CaptureFailure) -> None:
        self._filing.start_over(cameras, failure.message)
        self._unbroken = {seen for seen in self._unbroken if seen[0] not in cameras}
        self._count_reshoot(HOME_DEG, failure)

    def _count_reshoot(self, angle_deg: float, if_too_many: CaptureFailure) -> None:
        self._reshoots[angle_deg] += 1
        if self._reshoots[angle_deg] > _MOST_RESHOOTS:
            raise if_too_many

    def _compare_at_home(self, cameras: Collection[int]) -> Comparison:
        placement, owed = self._placement, self.owed
        unsure = [image for image in owed if image.doubts.get("angle") == "owed"]
        blind = {image.cell for image in unsure if self._place(image)[1] != HOME_DEG}
        # A camera that first saw home after the table had turned may know a wrong one.
        late = {image.cell.camera for image in unsure if image.cell not in blind} - placement.references.home.first
        if blind and not self._rig.manual_table:
            placement.shooter.turn_forward(HOME_DEG)
        each_lamp = any(image.doubts.get("light") == "owed" for image in owed)
        comparison = placement.compare(HOME_DEG, cameras, each_lamp=each_lamp)
        if self._rig.manual_table or not comparison.results:
            return comparison
        if not (comparison.changed or ((blind or late) and self._homing.may_have_slipped(comparison))):
            return comparison
        slip = self._homing.correct_slip(comparison) or 0.0
        limit = placement.baseline[min(comparison.results)].limits["angle"]
        if abs(slip) > _SLIP_SHARE * limit and "angle" not in self._waived:
            unnoticed = any(angle_deg != HOME_DEG for _, angle_deg in self._unbroken)
            self.note_break()
            # Pictures that could not tell their angle would look the same again at a revisit, right or wrong.
            self._filing.withdraw(blind, "The table has slipped, and these pictures do not show their angle.")
            if late:
                self._start_over(late, CaptureFailure("angle", "The table slipped before a camera's first pictures."))
            if unnoticed:
                message = f"The `angle` check failed: the table slips. It came home {slip:.1f} degrees off."
                raise CaptureFailure("angle", f"{message} Check its belt and motor current, and `steps_per_turn`.")
        return placement.compare(HOME_DEG, cameras, each_lamp=each_lamp)

    def _release(self, cameras: Collection[int], comparison: Comparison, *, proven: bool) -> None:
        def covered(image: ImageRecord) -> bool:
            camera, angle_deg = self._place(image)
            seen = angle_deg == HOME_DEG or (camera, angle_deg) in self._unbroken
            return camera in cameras and seen and not (comparison.relit and image.doubts.get("light") == "owed")

        cells = {image.cell for image in self.owed if covered(image)}
        self._writer.resolve(CONFIRMED, "passed" if proven else "unverified", cells=cells)
        self._writer.resolve(GUARDED, "unverified", cells=cells)

    def revisit(self) -> None:
        """Compare the next angle of `revisits` with its reference pictures, and withdraw the images that differ."""
        angle_deg = self.revisits.pop(0)
        images = [image for image in self.owed if self._place(image)[1] == angle_deg]
        cameras, each_lamp = {i.cell.camera for i in images}, any(i.doubts.get("light") == "owed" for i in images)
        same: set[int] = set()
        if cameras & self._placement.references[angle_deg].thumbs.keys():
            comparison = self._placement.compare(angle_deg, cameras, each_lamp=each_lamp)
            self._placement.raise_device_failures(comparison.sweep)
            # A camera that cannot see a slip or a move was there for it all the same.
            same = set() if comparison.changed or (each_lamp and comparison.relit) else comparison.same
            same -= comparison.mislit
        self.note_seen(angle_deg, same)
        if wrong := {image.cell for image in images if image.cell.camera not in same}:
            reason = f"At {angle_deg:g} degrees the table no longer looks as it did when these pictures were shot."
            self._filing.withdraw(wrong, reason)
            remedy = "Check that the table and the object do not slip."
            self._count_reshoot(angle_deg, CaptureFailure("unmoved", f"{reason} {remedy}"))

    def withdraw_since(self, angle_deg: float, reason: str) -> None:
        """The images of later angles that have not been released."""
        self._filing.withdraw({image.cell for image in self.owed if self._place(image)[1] > angle_deg}, reason)

    def withdraw_after_move(self, failure: CaptureFailure) -> None:
        """When a move cannot be undone, take out the images that are known to show it. The others stay owed."""
        if self._moved is None or self._rig.manual_table:
            return
        cameras = self._moved.changed
        blamed = self._placement.blame(self._moved) or failure
        places = {self._place(image) for image in self.owed if image.cell.camera in cameras}
        late: set[Cell] = set()
        with suppress(CaptureFailure):
            for angle_deg in sorted({angle_deg for _, angle_deg in places} - {HOME_DEG}, reverse=True):
                if not (alike := self._placement.compare(angle_deg, cameras).same):
                    break
                at_angle = (image.cell for image in self.owed if self._place(image)[1] == angle_deg)
                late |= {cell for cell in at_angle if cell.camera in alike or blamed.cause == "unmoved"}
        self._filing.withdraw(late, blamed.message)

    def _place(self, image: ImageRecord) -> tuple[int, float]:
        return image.cell.camera, self._writer.manifest.axes.angles_deg[image.cell.rotation]
