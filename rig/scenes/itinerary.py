"""All that the arms will do in one capture, worked out and checked before anything moves."""

from collections.abc import Sequence
from dataclasses import dataclass

from rig.arm.paths import Workspace
from rig.scenes.route import Leg, Stop, in_short_order, lamp_parked, round_trip

BATCH = 20  # views that are judged and committed together


def batches(stops: Sequence[Stop]) -> list[Sequence[Stop]]:
    return [stops[first : first + BATCH] for first in range(0, len(stops), BATCH)]


def direct_stops(stops: Sequence[Stop]) -> set[Stop]:
    """Those that need no run-up while poses come from the markers. A batch's last view keeps it, so that the `pose`
    check can hold markers and joints closely against each other before the batch is stored."""
    return {stop for batch in batches(stops) for stop in batch[:-1]}


@dataclass(frozen=True)
class Itinerary:
    """A capture's stops in order, and the arms' paths between them."""

    survey: list[Stop]  # the views that calibrate the camera; they come first, and are not stored
    stops: list[Stop]
    legs: list[Leg]  # from the park poses through both, and back

    @classmethod
    def through(
        cls, workspace: Workspace, survey: Sequence[Stop], stops: Sequence[Stop], *, reorder: bool
    ) -> "Itinerary":
        """Raises Unreachable if any leg is unsafe."""
        first = in_short_order(workspace, survey) if stops else []
        then = in_short_order(workspace, stops, first[-1]) if reorder and stops else list(stops)
        visited = list(first)
        for batch in batches(then):  # after each, a carried lamp is parked to see whether it shone
            visited += [*batch, Stop(batch[-1].view, None, lamp_parked(workspace, batch[-1].stance))]
        return cls(first, then, round_trip(workspace, visited, direct_stops(then)))
