"""What truly stands on the bench, as a function of time."""

import json
import math
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hardware_sim.clock import SimClock
from hardware_sim.flaws.bench import draw_flaws
from hardware_sim.flaws.camera import FOCUS_STEP as FOCUS_STEP
from hardware_sim.flaws.camera import Optics as Optics
from hardware_sim.render import PlateLoad, SceneSight, Sight, arch_pose
from hardware_sim.render.ground import Colour
from hardware_sim.render.imaging import Flicker, Ghost
from hardware_sim.render.sheets import SHEETS
from hardware_sim.render.sight import REFERENCE_WIDTH
from hardware_sim.settings import ARMS, CAMERAS, OVERHEAD, SimSettings, first_arm_camera
from hardware_sim.world.history import History
from hardware_sim.world.lamps import LAMPS, LampBank
from hardware_sim.world.map_bench import Carrier, MapBench
from hardware_sim.world.table import SimTable
from rig.seams import LayOut, Place, PlaceSheet, Prompt, SwitchByHand

USUAL_GAIN = 64  # and each as much again doubles the signal
LAMPS_K = 4000
_FULL_EXPOSURE_S = 0.0664  # what one lamp needs
_INDEX_DEG = 100.0
_RINGING_DEG, _RINGING_HZ = 1.0, 7.0


class FrameLight(NamedTuple):
    """The light during one exposure."""

    levels: tuple[float, ...]  # how far each of the rig's lamps was on, from 0 to 1
    lamps: tuple[float, ...]  # the rest is as in a `Sight`
    ambient: float
    exposure: float
    steady: bool


@dataclass(frozen=True)
class Snapshot:
    """The truth about one frame."""

    camera: int
    sight: Sight | SceneSight
    lamps: tuple[float, ...]  # how far each of the rig's was on: 1, or less while it ramps or is dim
    angle_deg: float  # from where the object was placed
    lens: int
    steady: bool
    at_s: float  # when its exposure ended
    bump_px: tuple[float, float]  # the sum of the camera's bumps
    blank: Colour | None = None  # the whole frame has this colour


class World:
    """Everything physical on the bench. Also the simulated operator, who does what a prompt asks and mends nothing."""

    def __init__(
        self,
        clock: SimClock,
        settings: SimSettings,
        steps_per_turn: int,
        index: bool,
        reverse: bool,
        overhead: int = OVERHEAD,
        cameras: int = CAMERAS,
        lamps: int = len(LAMPS),
    ) -> None:
        self.clock = clock
        self.hands: list[tuple[float, float]] = []  # from when to when
        self.frame_width = REFERENCE_WIDTH  # of the frames being taken, in whose pixels a fault is given
        self.first_arm_camera = first_arm_camera(cameras)
        self.flaws = flaws = draw_flaws(settings, _elevations_deg(self.first_arm_camera, overhead), lamps)
        self._seed = settings.seed
        self._state = settings.state
        saved = _read_state(settings.state)
        index_deg = _INDEX_DEG if index else None
        self.table = SimTable(saved.table_deg, steps_per_turn, index_deg, reverse, flaws.backlash_deg)
        self.lamps = LampBank(frozenset(saved.relays), lamps)
        self.table.ringing_s, self.lamps.ramp_s = flaws.table_s, flaws.lamp_s
        self.optics = [camera.optics for camera in flaws.cameras]
        self.arms: Sequence[Carrier] = ()
        self.map = MapBench(settings.seed)
        self._load = History((saved.layout or self._placed("car", 1, 7), saved.zero_deg))
        self._mistake: dict[str, Any] = {}
        self._hand_turns = random.Random(f"{settings.seed} hand turns")
        self._bumps = [History(saved.bumps[n] if n < len(saved.bumps) else (0.0, 0.0)) for n in range(len(self.optics))]
        self.table.on_change = self.lamps.on_change = self._save

    def _placed(self, category: str | None, instance: int, background: int) -> PlateLoad:
        draw = random.Random(f"{self._seed} {category} {instance} {background}").uniform
        traits = self.flaws.traits(category, instance) if category else ()
        return PlateLoad(category, instance, background, (draw(-1.5, 1.5), draw(-1.5, 1.5)), traits=traits)

    def ask(self, prompt: Prompt) -> None:
        now = self.clock.now()
        load, zero_deg = self._load.at(now)
        if isinstance(prompt, SwitchByHand):
            for lamp in self.lamps.numbers:
                self.lamps.set_relay(now, lamp, lamp in prompt.lamps)
        elif isinstance(prompt, LayOut):
            self.map.lay_out(now, prompt)
        elif isinstance(prompt, PlaceSheet):
            self._put(PlateLoad(SHEETS[prompt.sheet], 1, 0), zero_deg)
        elif isinstance(prompt, Place):
            wanted = self._mistaken_for(prompt)
            if not (prompt.again and replace(load, offset_mm=wanted.offset_mm) == wanted):
                self._put(wanted, self.table.angle_at(now))
        else:
            off_deg = self.flaws.hand_turn_deg * self._hand_turns.uniform(-1, 1)
            self.table.turn_by_hand(now, zero_deg + prompt.angle_deg + off_deg)

    def misplace(self, **wrong: str | int | None) -> None:
        """The operator puts this `category`, `instance` or `background` on the table, and keeps to it whatever a
        prompt asks. `category=None` leaves the table empty. Without arguments, prompts are obeyed again."""
        self._mistake = wrong
        if wrong:
            load, zero_deg = self._load.at(self.clock.now())
            self._put(self._mistaken_for(load), zero_deg)

    def _mistaken_for(self, right: Place | PlateLoad) -> PlateLoad:
        names = {name: getattr(right, name) for name in ("category", "instance", "background")}
        return self._placed(**names | self._mistake)

    def _put(self, load: PlateLoad, zero_deg: float) -> None:
        self._load.add(self.clock.now(), (load, zero_deg))
        self._save()

    def vouches_for(self, place: Place) -> bool:
        layout = self._load.at(self.clock.now())[0]
        return Place(layout.category or "", layout.instance, layout.background) == place

    def move_object(self, pixels: float, direction: float) -> None:
        now = self.clock.now()
        load, zero_deg = self._load.at(now)
        pose = arch_pose(OVERHEAD)
        mm = pixels * pose.distance_mm / (pose.focal * self.frame_width)
        if self.map.laid.at(now).toys:
            self.map.move_toy(now, 0, *_shifted((0, 0), mm, direction))
        self._put(replace(load, offset_mm=_shifted(load.offset_mm, mm, direction)), zero_deg)

    def bump_camera(self, camera: int, pixels: float, direction: float) -> None:
        now, bumps = self.clock.now(), self._bumps[camera]
        bumps.add(now, _shifted(bumps.at(now), pixels * REFERENCE_WIDTH / self.frame_width, direction))
        self._save()

    def light(self, camera: int, from_s: float, to_s: float, exposure_s: float | None, gain: int) -> FrameLight:
        """With no `exposure_s` the camera sets its own."""
        levels, steady = self.lamps.shining(from_s, to_s)
        outputs = self.flaws.outputs(levels, self.lamps.warmth(to_s))
        if camera >= self.first_arm_camera:
            outputs += [self.flaws.brightness for arm in self.arms if arm.carries == "lamp"]  # always on
        total, room, diffuse = sum(outputs), self.flaws.ambient(to_s), self.flaws.diffuse
        exposure = exposure_s / _FULL_EXPOSURE_S * 2 ** (gain / USUAL_GAIN - 1) if exposure_s else 1 / max(total, 0.1)
        direct = tuple(round(output * (1 - diffuse), 4) for output in outputs)
        return FrameLight(levels, direct, round(room + total * diffuse, 4), round(exposure, 4), steady)

    def snapshot(
        self,
        camera: int,
        size: tuple[int, int],
        from_s: float,
        to_s: float,
        exposure_s: float | None,
        lens: float,
        lens_still: bool,
        gain: int = USUAL_GAIN,
        white_balance_k: int = LAMPS_K,
        flicker: Flicker | None = None,
        ghost: Ghost | None = None,
    ) -> Snapshot:
        """What a camera sees between two moments. The arguments that `light` has too mean the same."""
        middle_s, light = (from_s + to_s) / 2, self.light(camera, from_s, to_s, exposure_s, gain)
        optics, flaws, bump = self.optics[camera], self.flaws.cameras[camera], self._bumps[camera].at(middle_s)
        lens_steps = (lens - optics.sharpest) / FOCUS_STEP
        warmth = (white_balance_k / LAMPS_K) ** 0.7  # a camera that expects bluer light makes a redder picture
        shared: dict[str, Any] = {
            "size": size,
            "lamps": light.lamps,
            "ambient": light.ambient,
            "exposure": light.exposure,
            "defocus": round(lens_steps * flaws.blur_px, 2),
            "tint": (optics.tint[0] * warmth, optics.tint[1], optics.tint[2] / warmth),
            "hand": int(middle_s * 2) if any(begin <= middle_s < end for begin, end in self.hands) else None,
            "seed": self._seed,
            "penumbra_mm": self.flaws.penumbra_mm,
            "imaging": flaws.imaging(to_s, lens_steps)._replace(flicker=flicker, ghost=ghost),
        }
        sight: Sight | SceneSight
        if camera >= self.first_arm_camera:
            still, angle_deg = all(arm.still(from_s, to_s) for arm in self.arms), 0.0
            pose, smear = self.map.poses(camera, self.arms[camera - self.first_arm_camera], from_s, to_s, bump)
            paper, toys, _ = self.map.laid.at(middle_s)
            lighting = self.map.lighting(middle_s, len(light.levels), self.arms)
            sight = SceneSight(
                pose, self.map.lens(camera), paper=paper, toys=toys, lighting=lighting, smear=smear, **shared
            )
        else:
            still, (load, zero_deg) = self.table.still(from_s, to_s), self._load.at(middle_s)
            angle_deg, aim = round(self.table.angle_at(middle_s) - zero_deg, 2) % 360, optics.pose.aim_px
            shown_deg = angle_deg if still else _unsettled(angle_deg, middle_s - self.table.stops_s(to_s))
            sight = Sight(
                pose=replace(optics.pose, aim_px=(aim[0] + bump[0], aim[1] + bump[1])),
                layout=load,
                angle_deg=shown_deg,
                gloss=self.flaws.print_gloss,
                wobble=self.flaws.wobble(zero_deg + shown_deg),
                **shared,
            )
        steady = still and light.steady and lens_still
        return Snapshot(camera, sight, light.levels, angle_deg, round(lens), steady, to_s, bump)

    def sight_at(self, camera: int, size: tuple[int, int], angle_deg: float, focus_steps: int = 0) -> Sight:
        """What a camera on the arch would see now, were the table at rest at this angle from the object's placing."""
        now, lens = self.clock.now(), self.optics[camera].base_focus + focus_steps * FOCUS_STEP
        sight = self.snapshot(camera, size, now, now, None, lens, True).sight
        if not isinstance(sight, Sight):
            raise ValueError(f"Camera {camera} is not on the arch.")
        return replace(sight, angle_deg=angle_deg, wobble=self.flaws.wobble(self._load.at(now)[1] + angle_deg))

    def _save(self) -> None:
        if self._state:
            layout, zero_deg = self._load.at(math.inf)
            bumps = tuple(bumps.at(math.inf) for bumps in self._bumps)
            saved = _Saved(self.table.resting_deg, zero_deg, tuple(self.lamps.relays), layout, bumps)
            draft = self._state.with_name(f"{self._state.name}.draft")
            self._state.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps(asdict(saved)))
            draft.replace(self._state)


@dataclass(frozen=True)
class _Saved:
    table_deg: float = 0.0
    zero_deg: float = 0.0
    relays: tuple[int, ...] = ()
    layout: PlateLoad | None = None
    bumps: tuple[tuple[float, float], ...] = ()


def _read_state(path: Path | None) -> _Saved:
    if path is None or not path.exists():
        return _Saved()
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(_Saved).validate_json(path.read_bytes())
    except ValidationError:
        raise ValueError(f"`sim.state` names {path}, which is not a simulator's state") from None


def _elevations_deg(places: int, overhead: int) -> list[float]:
    """Of each camera. Those on arms come last, and have no use for theirs."""
    numbers = np.arange(places + ARMS)
    if places == CAMERAS:
        return [arch_pose(place).elevation_deg for place in (numbers + OVERHEAD - overhead).clip(0, CAMERAS - 1)]
    low, high = arch_pose(0).elevation_deg, arch_pose(CAMERAS - 1).elevation_deg
    spread = np.interp(numbers, (0, overhead, places - 1), (low, 90, high))
    return [90.0 if number == overhead else float(degrees) for number, degrees in enumerate(spread)]


def _unsettled(angle_deg: float, stopped_for_s: float) -> float:
    """The angle that is drawn while the plate turns or rings. It takes few values, as each new view costs set-up."""
    if stopped_for_s < 0:
        return 15.0 * round(angle_deg / 15)
    return angle_deg + math.copysign(_RINGING_DEG, math.sin(math.tau * _RINGING_HZ * stopped_for_s))


def _shifted(point: tuple[float, float], distance: float, direction: float) -> tuple[float, float]:
    return point[0] + distance * math.cos(direction), point[1] + distance * math.sin(direction)
