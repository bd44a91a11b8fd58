"""One simulated camera's true properties, and what follows from them."""

import math
import random
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from hardware_sim.render import ArchPose, Imaging, ToneCurve
from hardware_sim.settings import BlankColour, Ladder

FOCUS_STEP = 17
EXPOSURE_UNIT_S = 1e-4
LADDER = (4, 9, 19, 38, 77, 156, 312, 624, 1250)  # the only exposures of a C920, in the control's units
READOUT = 0.9  # of a frame period, from the first row to the last
VISIBLE_GHOST = 0.03  # of full scale; with more of an earlier light in it, a frame is stamped as unsteady
_DRIFT_PERIODS_S = (60, 300)


@dataclass(frozen=True)
class Optics:
    """How one camera differs from the next, even on an ideal bench."""

    pose: ArchPose
    sharpest: float  # the lens position that focuses on the plate's centre
    tint: tuple[float, float, float]

    @property
    def base_focus(self) -> int:
        """The position nearest to `sharpest` that the focus control has."""
        return round(self.sharpest / FOCUS_STEP) * FOCUS_STEP


@dataclass(frozen=True)
class CameraFlaws:
    """What one camera drew. The defaults are the ideal camera's, and `FlawSettings` says what each means."""

    seed: str
    optics: Optics
    exposure_ladder: Ladder = "none"
    late_frames: int = 0
    black_between: bool = False
    breathing_percent: float = 0.0
    distortion: float = 0.0
    blur_px: float = 0.9
    depth_of_field: bool = False
    vignette: float = 0.0
    denoising: float = 0.0
    gamma: float = 2.2
    contrast: float = 0.0
    crush_levels: float = 0.0
    sharpening: float = 0.0
    noise_levels: float = 1.5
    jpeg_quality: int = 92
    vibration_px: float = 0.0
    drift_px: float = 0.0
    aim_off_px: float = 0.0
    blank_frames: int = 3
    blank_colour: BlankColour = "black"
    cut_share: float = 0.0
    auto_focus: bool = False
    auto_exposure: bool = False
    auto_white_balance: bool = False

    @cached_property
    def response(self) -> ToneCurve:
        """`response.level(light)` is the level that linear light gets."""
        return ToneCurve(self.gamma, self.contrast, self.crush_levels)

    def rung(self, written: int) -> int:
        """The value that the exposure control really takes."""
        return written if self.exposure_ladder == "none" else LADDER[max(bisect_right(LADDER, written) - 1, 0)]

    def blows_out(self, written: int) -> bool:
        return self.exposure_ladder == "strict" and written not in LADDER

    def exposure_s(self, written: int, fps: float) -> float:
        """The true exposure for a value of the control."""
        return min(math.inf if self.blows_out(written) else self.rung(written) * EXPOSURE_UNIT_S, 1 / fps)

    def exposure_delay_s(self, fps: float) -> float:
        """A frame has a new exposure if it is stamped at least this long after the control was written."""
        return (READOUT + 1 + self.late_frames) / fps

    def imaging(self, t: float, lens_steps: float) -> Imaging:
        """At a moment, with the lens so many steps above its sharpest. Flicker and ghosts are not yet in it."""
        return Imaging(
            distortion=self.distortion,
            zoom=round(1 + self.breathing_percent / 100 * lens_steps, 5),
            shift_px=self._shift_px(t),
            blur_a_dioptre=self.blur_px if self.depth_of_field else 0.0,  # a step is a dioptre
            vignette=self.vignette,
            sharpening=self.sharpening,
            noise_levels=self.noise_levels,
            tone=self.response,
            jpeg_quality=self.jpeg_quality,
        )

    def _shift_px(self, t: float) -> tuple[float, float]:
        if not (self.vibration_px or self.drift_px):
            return 0.0, 0.0
        shake = random.Random(f"{self.seed} shake {t:.4f}").gauss
        x, y = (
            round((shake(0, self.vibration_px) + self.drift_px * math.sin(math.tau * t / period_s + phase)) / 2**0.5, 3)
            for period_s, phase in self._drift
        )
        return x, y

    @cached_property
    def _drift(self) -> list[tuple[float, float]]:
        draw = random.Random(f"{self.seed} drift").uniform
        return [(draw(*_DRIFT_PERIODS_S), draw(0, math.tau)) for _ in "xy"]
