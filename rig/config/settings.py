"""The rig file: which devices there are, where, and how they are set."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, field_validator, model_validator

from ingest.model.axes import MOST_LAMPS
from ingest.model.verdicts import Check, expand_checks
from rig.seams import AutomaticSetting

MOST_CAMERAS = 100  # names have two digits for it


def arm_camera(arm: int) -> int:
    """The number of the camera that an arm carries. No camera on the arch has it."""
    return MOST_CAMERAS + arm


class Table(BaseModel):
    """A table of a settings file. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


_Driver = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]


class _Device(Table):
    driver: _Driver
    options: dict[str, Any] = {}  # for a driver from another package


class _SerialDevice(_Device):
    port: str | None = None

    @model_validator(mode="after")
    def _has_its_port(self) -> Self:
        if self.driver in ("grbl", "lcus", "numato", "so101") and not self.port:
            raise ValueError(f"needs a `port` for the driver {self.driver}")
        return self


class TurntableSettings(_SerialDevice):
    """`[turntable]`."""

    driver: _Driver = "grbl"
    baud: int = Field(default=115200, gt=0)
    steps_per_turn: int = Field(default=3200, gt=0)
    reverse: bool = False  # true if the motor's positive direction is anticlockwise seen from above
    index: bool = False  # true if a switch on the probe pin closes once a turn
    speed_deg_s: float = Field(default=30, gt=0)
    acceleration_deg_s2: float = Field(default=100, gt=0)
    backlash_deg: float = Field(default=3, ge=0, le=45)  # a turn backwards overshoots by this, and comes forward

    @model_validator(mode="after")
    def _index_needs_a_motor(self) -> Self:
        if self.index and self.driver == "manual":
            raise ValueError("is turned by hand, and so can have no `index`")
        return self


class LampSettings(_SerialDevice):
    """`[lamps]`: the relay board and which relay switches which lamp."""

    driver: _Driver = "lcus"
    relays: tuple[int, ...] = (1, 2, 3, 4)  # the relay of each lamp, counted from 1 on every board

    @field_validator("relays")
    @classmethod
    def _one_each(cls, relays: tuple[int, ...]) -> tuple[int, ...]:
        if not 1 <= len(set(relays)) == len(relays) <= MOST_LAMPS:
            raise ValueError(f"must list 1 to {MOST_LAMPS} different relays, one for each lamp")
        return relays


_Exposure = Annotated[int, Field(gt=0)]
_Share = Annotated[float, Field(ge=0, le=1)]


class CameraSettings(_Device):
    """One of `[[cameras]]`, or the camera of an arm."""

    driver: _Driver = "webcam"
    device: str
    focus: int | None = None  # the lens control's value at focus step 0; left out, the camera's default
    # In units of 100 microseconds: for all lamps together, and then for each. One needs four times as much as four.
    exposure: tuple[_Exposure, ...] = Field(default=(166, 664, 664, 664, 664), min_length=2, max_length=MOST_LAMPS + 1)
    real_exposures: tuple[_Exposure, ...] | None = Field(default=None, min_length=1)  # if it lacks some that it offers
    gain: int | None = None
    white_balance_k: int | None = None
    aperture: float | None = Field(default=None, gt=0)  # a still camera's f-number; left out, as the camera is set
    iso: int | None = Field(default=None, gt=0)  # the same
    crop_centre: tuple[_Share, _Share] = (0.5, 0.5)  # where it sees the table's centre, in shares of the frame
    overhead: bool = False
    automatic: frozenset[AutomaticSetting] = frozenset()  # accepted although the camera will not hold them still

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        for key in ("gain", "white_balance_k") if self.is_still else ("aperture", "iso"):
            if getattr(self, key) is not None:
                raise ValueError(f"has `{key}`, which is for {'a webcam' if self.is_still else 'the driver gphoto2'}")
        return self

    @property
    def is_still(self) -> bool:
        return self.driver == "gphoto2"

    def name(self, number: int) -> str:
        which = f"Camera {number}" if number < MOST_CAMERAS else f"The camera of arm {number - MOST_CAMERAS}"
        return f"{which} ({self.device})"

    def exposure_for(self, lamps: frozenset[int], stops: float = 0) -> int:
        """The exposure of a light. That of a mix or an offset is worked out, and fitted to `real_exposures`."""
        together, *alone = self.exposure
        own = [alone[min(lamp, len(alone)) - 1] for lamp in lamps] or [max(self.exposure)]
        if len(lamps) == max(lamps, default=0) == len(alone):
            own = [together]
        if len(own) == 1 and not stops:
            return own[0]
        wanted = 2**stops / sum(1 / value for value in own)
        if not self.real_exposures:
            return max(round(wanted), 1)
        return max((real for real in self.real_exposures if real <= 1.2 * wanted), default=min(self.real_exposures))


_Mm = Annotated[float, Field(ge=-10_000, le=10_000)]
_ToolMm = Annotated[float, Field(ge=-250, le=250)]
_Deg = Annotated[float, Field(ge=-360, le=360)]


class KeepOut(Table):
    """A box in the map's frame that no arm may enter."""

    low_mm: tuple[_Mm, _Mm, _Mm]
    high_mm: tuple[_Mm, _Mm, _Mm]

    @model_validator(mode="after")
    def _is_a_box(self) -> Self:
        if any(low > high for low, high in zip(self.low_mm, self.high_mm, strict=True)):
            raise ValueError("has a `low_mm` above its `high_mm`")
        return self


class ArmSettings(_SerialDevice):
    """One of `[[arms]]`. The map's frame has its origin in the map's middle, x to the right, y to the top and z up."""

    driver: _Driver = "so101"
    calibration: Path | None = None  # LeRobot's file; left out, what LeRobot stored in the servos
    carries: Literal["camera", "lamp"] = "camera"
    camera: CameraSettings | None = None
    base_mm: tuple[_Mm, _Mm, _Mm]
    heading_deg: _Deg = 0  # where the base faces, clockwise from the map's top
    # With every joint at zero: how far ahead of, left of and above the gripper's tip the lens is,
    tool_mm: tuple[_ToolMm, _ToolMm, _ToolMm] = (0, 0, -25)
    # and, from looking straight down, its tilt ahead, its lean to the left and the clockwise turn of its top.
    tool_deg: tuple[_Deg, _Deg, _Deg] = (0, 0, 0)
    tool_radius_mm: float = Field(default=45, gt=0, le=250)  # of a ball about the lens that holds the whole tool
    park_deg: tuple[_Deg, _Deg, _Deg, _Deg, _Deg] = (0, -90, 85, -15, 0)
    speed_deg_s: float = Field(default=45, ge=5, le=120)
    clearance_mm: float = Field(default=10, ge=0, le=500)
    play_deg: float = Field(default=1, ge=0, le=5)
    sag_deg: float = Field(default=2, ge=0, le=10)
    keep_out: tuple[KeepOut, ...] = Field(default=(), max_length=100)

    @field_validator("calibration")
    @classmethod
    def _at_home(cls, path: Path | None) -> Path | None:
        try:
            return path and path.expanduser()
        except RuntimeError:
            raise ValueError("starts with the home of a user who is not known") from None

    @model_validator(mode="after")
    def _has_what_it_carries(self) -> Self:
        if self.carries == "camera" and not self.camera:
            raise ValueError("carries a camera, and so needs an [arms.camera] table with its `device`")
        if self.camera and self.camera.is_still:
            raise ValueError("cannot carry a still camera")
        if self.carries == "lamp" and self.camera:
            raise ValueError("carries a lamp, and so can have no [arms.camera]")
        return self


class VideoSettings(Table):
    """`[video]`: how all cameras stream."""

    backend: Literal["auto", "v4l2", "opencv"] = "auto"
    pixel_format: Literal["YUYV", "MJPG"] | None = None  # left out: YUYV, unless the plan's format is native
    fps: float = Field(default=15, gt=0)
    mains_hz: Literal[50, 60] | None = None


class Timing(Table):
    """`[timing]`: seconds from a change until it no longer shows in a picture."""

    lamp_s: float = Field(default=0.1, ge=0, le=60)
    lens_s: float = Field(default=0.4, ge=0, le=60)
    table_s: float = Field(default=0.2, ge=0, le=60)
    arm_s: float = Field(default=0.3, ge=0, le=60)
    exposure_s: float = Field(default=0.4, ge=0, le=60)
    start_s: float = Field(default=1.0, ge=0, le=60)  # from a stream's first frame, since the first ones are blank


Limited = Literal["exposure", "dark", "light", "focus", "angle", "present", "unmoved", "clear", "aim"]
Limits = dict[Limited, Annotated[float, Field(gt=0, le=180)]]


class CheckSettings(Table):
    """`[checks]`: the picture checks that are switched off, and limits that replace the measured ones."""

    limits: Limits = {}
    waive: Annotated[frozenset[Check], BeforeValidator(expand_checks)] = frozenset()


class RigSettings(Table):
    """A whole rig file."""

    turntable: TurntableSettings | None = None
    lamps: LampSettings | None = None
    cameras: tuple[CameraSettings, ...] = Field(default=(), max_length=MOST_CAMERAS)
    arms: tuple[ArmSettings, ...] = Field(default=(), max_length=2)
    video: VideoSettings = Field(default_factory=VideoSettings)
    timing: Timing = Field(default_factory=Timing)
    checks: CheckSettings = Field(default_factory=CheckSettings)

    @model_validator(mode="after")
    def _each_device_once(self) -> Self:
        names = [camera.device for camera in (*self.cameras, *self.arm_cameras.values())]
        names += [t.port for t in (self.turntable, self.lamps, *self.arms) if t and t.port]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"names {', '.join(twice)} for two devices")
        if sum(camera.overhead for camera in self.cameras) > 1:
            raise ValueError("has `overhead = true` on more than one camera")
        return self

    @property
    def overhead(self) -> int | None:
        """The camera that looks straight down. On a full arch it is the middle one."""
        marked = (number for number, camera in enumerate(self.cameras) if camera.overhead)
        return next(marked, 5 if len(self.cameras) == 11 else None)

    @property
    def arm_cameras(self) -> dict[int, CameraSettings]:
        """By their camera numbers."""
        return {arm_camera(number): arm.camera for number, arm in enumerate(self.arms) if arm.camera}

    @property
    def camera_arm(self) -> int | None:
        return next((number for number, arm in enumerate(self.arms) if arm.carries == "camera"), None)

    @property
    def lamp_arm(self) -> int | None:
        return next((number for number, arm in enumerate(self.arms) if arm.carries == "lamp"), None)

    def camera(self, number: int) -> CameraSettings:
        """On the arch or on an arm."""
        return self.arm_cameras.get(number) or self.cameras[number]

    def beside(self, folder: Path) -> Self:
        """With its paths counted from the rig file's folder."""
        arms = tuple(
            arm.model_copy(update={"calibration": folder / arm.calibration}) if arm.calibration else arm
            for arm in self.arms
        )
        return self.model_copy(update={"arms": arms}) if arms else self
