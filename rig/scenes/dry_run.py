"""What a scene capture would do. It opens no device, and writes nothing in the store."""

import math
from dataclasses import dataclass

from PIL import Image

from ingest.store import Store
from ingest.writing.claim import bytes_needed
from rig.arm.paths import Workspace
from rig.control.connections import Rig
from rig.engine.outcome import suffix_for
from rig.scenes.capture import check_store, continued
from rig.scenes.chart import draw_chart
from rig.scenes.itinerary import batches, direct_stops
from rig.scenes.lighting import TRIAL_EVERY
from rig.scenes.route import obstacles, round_trip
from rig.scenes.wanted import SceneRequest, WantedViews

_START_S = 2.0  # of the camera's stream
_FRAMES = 4.1  # frame periods from the arm's rest until the second of two fresh frames has come, and the bus's time
_LAMP_SHOT_S = 0.35


@dataclass(frozen=True)
class SceneEstimate:
    """The time, room and travel that a scene's capture is expected to take."""

    planned: int
    images: int  # still to be shot
    seconds: float  # of rig time
    bytes: int  # on the high side
    travel_deg: float  # through those views and back, by the joint that moves most in each leg
    drawn_travel_deg: float  # the same in the order in which they were drawn

    def __str__(self) -> str:
        minutes, seconds = divmod(round(self.seconds), 60)
        return (
            f"{self.images} views take about {f'{minutes} min ' * bool(minutes)}{seconds} s and up to "
            f"{self.bytes / 1e6:,.0f} MB. Every path is safe. The arm travels {self.travel_deg:,.0f} degrees, against "
            f"{self.drawn_travel_deg:,.0f} in the order drawn."
        )


def rehearse(rig: Rig, store: Store, request: SceneRequest) -> tuple[SceneEstimate, Image.Image]:
    """Also a chart of the views and paths."""
    check_store(store, rig, request)
    scene, settings = request.scene, rig.settings
    workspace = Workspace(settings.arms, obstacles(scene.layout))
    wanted = WantedViews(rig, workspace, request)
    itinerary = wanted.itinerary(continued(store, request)[1])
    left = set(itinerary.stops)
    travels = [
        round(sum(leg.path.travel_deg for leg in round_trip(workspace, stops, direct_stops(stops))), 1)
        for stops in (itinerary.stops, [stop for stop in wanted.drawn if stop in left])
    ]
    stops, trials = len(itinerary.survey) + len(left), len(batches(itinerary.stops))
    if scene.views.lamp != "random":
        trials = math.ceil(trials / TRIAL_EVERY)
    seconds = _START_S + sum(leg.path.seconds for leg in itinerary.legs)
    seconds += stops * (settings.timing.arm_s + _FRAMES / settings.video.fps)
    seconds += (1 + trials) * (len(rig.all_lamps) + 1) * _LAMP_SHOT_S
    size = bytes_needed(len(left), scene.plan.size, suffix_for(scene.plan))
    estimate = SceneEstimate(len(wanted.drawn), len(left), round(seconds, 1) * bool(left), size, *travels)
    return estimate, draw_chart(f"{scene.name}: {estimate}", scene.layout, settings.arms, workspace, itinerary)
