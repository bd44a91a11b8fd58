"""The `[sim]` table of a rig file."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

CAMERAS = 11  # on the paper's arch
OVERHEAD = 5  # the place on that arch that looks straight down
MOST_CAMERAS = 32
MOST_LAMPS = 16
ARMS = 2
Kind = Literal[
    "camera_unplug",
    "camera_stall",
    "camera_frozen",
    "camera_bad_frame",
    "camera_bumped",
    "focus_stuck",
    "lamp_dead",
    "lamp_dim",
    "lamps_swapped",
    "relay_stuck",
    "table_reset",
    "table_slip",
    "serial_noise",
    "serial_unplug",
    "object_moved",
    "hand_in_view",
    "arm_overload",
    "arm_hot",
    "arm_no_reply",
]
Damage = Literal["flagged", "cut_short", "holed"]
ONE_OFF = ("camera_bumped", "table_reset", "table_slip", "object_moved")
Ladder = Literal["none", "honest", "lying", "strict"]
BlankColour = Literal["black", "green"]
Trait = Literal["tall", "flat", "dark", "shiny"]


def first_arm_camera(cameras: int) -> int:
    """The number of arm 0's camera, on a bench with so many on its arch."""
    return max(cameras, CAMERAS)


def _listed(value: object) -> object:
    values = value if isinstance(value, list | tuple) else [value]
    return [one.strip().lower() if isinstance(one, str) else one for one in values]


_T = TypeVar("_T")
_Each = Annotated[tuple[_T, ...], BeforeValidator(_listed), Field(min_length=1, max_length=MOST_CAMERAS + ARMS)]
_Share = Annotated[float, Field(ge=0, le=0.9)]
_Size = tuple[Annotated[int, Field(ge=64, le=4096, multiple_of=2)], Annotated[int, Field(ge=48, le=2160)]]
_Sizes = Annotated[tuple[_Size, ...], Field(min_length=1, max_length=100)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class ScriptedFault(_Table):
    """One of `[[sim.faults]]`: something that goes wrong at a set time."""

    kind: Kind
    device: int | str | None = None
    at_s: float = Field(default=0, ge=0)  # rig time since the bench was made
    lasts_s: float | None = Field(default=None, gt=0)  # left out: for good
    degrees: float = Field(default=10, gt=0, le=360)  # of a slip
    pixels: float = Field(default=12, gt=0, le=200)  # of a bump or a move, in the frames being taken
    damage: Damage | None = None  # of a bad frame; left out, each frame draws its own
    share: float = Field(default=0.5, gt=0, lt=1)  # of its light that a dim lamp still gives
    other: int | None = Field(default=None, ge=1, le=MOST_LAMPS)  # of two swapped lamps; left out, a neighbour

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        devices: tuple[object, ...] = (None,)
        if self.kind.startswith(("camera", "focus")):
            devices = tuple(range(MOST_CAMERAS + ARMS))
        elif self.kind.startswith(("lamp", "relay")):
            devices = tuple(range(1, MOST_LAMPS + 1))
        elif self.kind.startswith("serial"):
            devices = (None, "turntable", "lamps", "arm0", "arm1")
        elif self.kind.startswith("arm"):
            devices = (None, *range(ARMS))
        if self.device not in devices and devices != (None,):
            named = [device for device in devices if device is not None]
            which = f"{named[0]} to {named[-1]}" if len(named) > 4 else f"one of {named}"
            raise ValueError(f"is a {self.kind}, whose `device` is {which}")
        if self.kind == "lamps_swapped" and self.other == self.device:
            raise ValueError("is a lamps_swapped, whose `other` is another lamp than its `device`")
        if self.kind in ONE_OFF and self.lasts_s:
            raise ValueError(f"is a {self.kind}, which happens once and has no `lasts_s`")
        return self

    @property
    def until_s(self) -> float:
        return self.at_s + (self.lasts_s or math.inf)


class Parts(_Table):
    """A bench that is wired as its seed has it, whatever the rest of the rig file says."""

    cameras: int = Field(default=CAMERAS, ge=1, le=MOST_CAMERAS)
    stills: int = Field(default=0, ge=0, le=MOST_CAMERAS)  # so many of those, from camera 0 on, are still cameras
    lamps: int = Field(default=4, ge=1, le=MOST_LAMPS)
    board: Literal["lcus", "numato"] = "lcus"
    arms: int = Field(default=0, ge=0, le=ARMS)  # the first has a camera, and the second a lamp


class FlawSettings(_Table):
    """`[sim.flaws]`: a preset, and values that replace its draws. Pixels are those of a frame 960 wide."""

    preset: Literal["ideal", "typical", "harsh"] = "ideal"

    # One value for all cameras, or a list that they take in turn.
    exposure_ladder: _Each[Ladder] | None = None  # only whole stops exist: read back, not, or all else blows out
    late_frames: _Each[Annotated[int, Field(ge=0, le=15)]] | None = None  # more, before a new exposure acts
    black_between: _Each[bool] | None = None  # the last frame before a new exposure is black
    breathing_percent: _Each[Annotated[float, Field(ge=0, le=2.5)]] | None = None  # of scale, a focus step
    distortion: _Each[Annotated[float, Field(ge=-0.22, le=0.2)]] | None = None  # OpenCV's k1
    blur_px: _Each[Annotated[float, Field(ge=0, le=3)]] | None = None  # Gaussian sigma, a focus step
    depth_of_field: _Each[bool] | None = None  # blur depends on depth
    vignette: _Each[_Share] | None = None  # of the light, lost in the corners
    denoising: _Each[Annotated[float, Field(ge=0, le=0.8)]] | None = None  # the last frame's weight in this one
    gamma: _Each[Annotated[float, Field(ge=1, le=4)]] | None = None
    contrast: _Each[Annotated[float, Field(ge=0, le=1)]] | None = None  # the share of an S-curve
    crush_levels: _Each[Annotated[float, Field(ge=0, le=64)]] | None = None  # that come out as black
    sharpening: _Each[Annotated[float, Field(ge=0, le=5)]] | None = None  # the amount of an unsharp mask
    noise_levels: _Each[Annotated[float, Field(ge=0.5, le=20)]] | None = None
    jpeg_quality: _Each[Annotated[int, Field(ge=10, le=100)]] | None = None
    vibration_px: _Each[Annotated[float, Field(ge=0, le=10)]] | None = None  # RMS, new in each frame
    drift_px: _Each[Annotated[float, Field(ge=0, le=10)]] | None = None  # the most, over minutes
    aim_off_px: _Each[Annotated[float, Field(ge=0, le=300)]] | None = None  # from the plate's centre
    blank_frames: _Each[Annotated[int, Field(ge=0, le=300)]] | None = None  # at the start of a stream
    blank_colour: _Each[BlankColour] | None = None
    cut_share: _Each[_Share] | None = None  # of frames, that are cut short
    # These lack the control, and stay automatic. No preset has them.
    auto_focus: _Each[bool] | None = None
    auto_exposure: _Each[bool] | None = None
    auto_white_balance: _Each[bool] | None = None

    # One value for all lamps, or a list that they take in turn.
    lamp_strength: _Each[Annotated[float, Field(gt=0, le=10)]] | None = None
    droop: _Each[_Share] | None = None  # of its light, lost as it warms up

    brightness: float | None = Field(default=None, gt=0, le=100)  # a factor on all light
    sag: _Share | None = None  # of each lamp's light, lost when all are on
    flicker: float | None = Field(default=None, ge=0, le=0.9)  # its depth, at twice the mains frequency
    mains_hz: Literal[50, 60] | None = None
    penumbra_mm: float | None = Field(default=None, ge=0, le=20)  # Gaussian sigma of a shadow's edge
    diffuse: _Share | None = None  # of each lamp's light, that comes from all round
    room_light: float | None = Field(default=None, ge=0, le=10)  # in lamps
    room_drift: _Share | None = None  # of that, either way
    overhead_off_deg: float | None = Field(default=None, ge=0, le=30)
    plate_off_mm: float | None = Field(default=None, ge=0, le=10)
    plate_tilt_deg: float | None = Field(default=None, ge=0, le=3)
    backlash_deg: float | None = Field(default=None, ge=0, le=10)
    hand_turn_deg: float | None = Field(default=None, ge=0, le=20)  # the most that a hand-turned table lands off
    print_gloss: float | None = Field(default=None, ge=0, le=10)  # a mirrored lamp, with 1 for saturation
    odd_objects: float | None = Field(default=None, ge=0, le=1)  # the chance of each trait
    objects: Annotated[tuple[Trait, ...], BeforeValidator(_listed)] | None = None  # the traits of every object

    @field_validator("objects")
    @classmethod
    def _one_shape(cls, traits: tuple[Trait, ...] | None) -> tuple[Trait, ...] | None:
        if traits and {"tall", "flat"} <= set(traits):
            raise ValueError("cannot be both tall and flat")
        return traits


class CamouflagePrint(_Table):
    """A background that is printed in the colours of one object."""

    background: int = Field(ge=0)
    category: str
    instance: int


class SimSettings(_Table):
    """The `[sim]` table."""

    seed: int = 0
    flaws: FlawSettings = Field(default_factory=FlawSettings)
    parts: Parts | None = None  # left out, the bench is wired as the rig file says
    clock: Literal["virtual", "real"] = "virtual"
    cameras_per_bus: int = Field(MOST_CAMERAS + ARMS, ge=1)
    full_bus: Literal["refuses", "silent"] = "refuses"  # one stream too many fails, or starts and sends nothing
    pixel_format: Literal["YUYV", "MJPG"] | None = None  # left out, the cameras offer both
    sizes: _Sizes | None = None  # that the cameras offer; left out, the common ones up to 4K
    camera_sizes: dict[int, _Sizes] = {}  # for cameras that have others, by their numbers
    firmware: Literal["grbl", "grblhal", "grblhal-1", "fluidnc"] = "grbl"
    backgrounds: Path | None = None
    camouflage: tuple[CamouflagePrint, ...] = Field(default=(), max_length=100)
    replay: Path | None = None
    frames: Path | None = None  # JPEG files that the cameras send in turn, instead of rendered pictures
    state: Path | None = None
    stamp: bool = False
    # How long each change truly takes to settle. Left out, the first three are drawn with the flaws.
    lens_s: float | None = Field(default=None, gt=0, le=10)
    lamp_s: float | None = Field(default=None, gt=0, le=10)
    table_s: float | None = Field(default=None, ge=0, le=10)
    arm_s: float = Field(default=0.15, ge=0, le=10)
    arm_play_deg: float = Field(default=1, ge=0, le=10)  # between each link and its encoder, either way
    arm_sag_deg: float = Field(default=2, ge=0, le=20)  # of each joint that bears weight, at full stretch
    faults: tuple[ScriptedFault, ...] = Field(default=(), max_length=1000)

    @field_validator("flaws", mode="before")
    @classmethod
    def _preset_alone(cls, flaws: object) -> object:
        return {"preset": flaws.strip().lower()} if isinstance(flaws, str) else flaws

    @field_validator("backgrounds", "replay", "frames", "state")
    @classmethod
    def _at_home(cls, path: Path | None) -> Path | None:
        try:
            return path and path.expanduser()
        except RuntimeError:
            raise ValueError("starts with the home of a user who is not known") from None

    def beside(self, folder: Path) -> "SimSettings":
        """With its paths counted from the rig file's folder."""
        paths = {name: getattr(self, name) for name in ("backgrounds", "replay", "frames", "state")}
        return self.model_copy(update={name: folder / path for name, path in paths.items() if path})
