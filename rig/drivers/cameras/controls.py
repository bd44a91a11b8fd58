"""Which mode and control values a webcam gets, worked out from what it offers."""

import json
import math

from ingest.errors import InputError, Problems, RunCommand
from ingest.extras import need_extra
from rig.config.plan import Plan
from rig.config.settings import CameraSettings, VideoSettings
from rig.devices import Shot
from rig.seams import ControlRange, Mode, VideoDevice, stuck_on_automatic

# V4L2 ids. Their names changed in Linux 5.16.
AUTO_WHITE_BALANCE = 0x0098090C
GAIN = 0x00980913
MAINS = 0x00980918
WHITE_BALANCE = 0x0098091A
EXPOSURE_MODE = 0x009A0901
EXPOSURE = 0x009A0902
RATE_MAY_SAG = 0x009A0903
FOCUS = 0x009A090A
AUTOFOCUS = 0x009A090C

EXPOSURE_UNIT_S = 1e-4
_MANUAL = {AUTOFOCUS: 0, AUTO_WHITE_BALANCE: 0, EXPOSURE_MODE: 1, RATE_MAY_SAG: 0}
_OF_SETTING = {
    "focus": (AUTOFOCUS, FOCUS),
    "exposure": (EXPOSURE_MODE, EXPOSURE, GAIN),
    "white_balance": (AUTO_WHITE_BALANCE, WHITE_BALANCE),
}
MOST_STOPS_OFF = 0.17
NAMES = {
    AUTO_WHITE_BALANCE: "automatic white balance",
    GAIN: "gain",
    MAINS: "mains frequency",
    WHITE_BALANCE: "white balance",
    EXPOSURE_MODE: "exposure mode",
    EXPOSURE: "exposure",
    RATE_MAY_SAG: "dynamic frame rate",
    FOCUS: "focus",
    AUTOFOCUS: "autofocus",
}


class Controls:
    """One camera's mode and control values. Raises InputError with everything that it cannot do of the plan."""

    def __init__(
        self, video: VideoDevice, name: str, camera: CameraSettings, shared: VideoSettings, plan: Plan
    ) -> None:
        self._name = name
        self._camera = camera
        self.automatic = stuck_on_automatic(video)
        stuck = {control for setting in self.automatic for control in _OF_SETTING[setting]}
        spans = {control: video.control_range(control) for control in NAMES if control not in stuck}
        self._focus, self._exposure = spans.get(FOCUS), spans.get(EXPOSURE)
        # In this order: a value is ignored until its automatic mode is off.
        self.fixed = {control: value for control, value in _MANUAL.items() if spans.get(control)}
        problems = Problems()
        if unasked := sorted(self.automatic - camera.automatic):
            problems.add(
                f"{name} stays on automatic {', '.join(unasked).replace('_', ' ')}, so its pictures would change by "
                f"themselves. Use a camera and a system that can fix these, or accept it with `automatic = "
                f"{json.dumps(sorted(self.automatic))}` in its table of the rig file."
            )
        with problems:
            self.mode = self._set_mode(video, shared, plan)
            self._check_exposure(plan)
        with problems:
            self._check_focus(plan.focus_steps)
        mains = {50: 1, 60: 2, None: None}[shared.mains_hz]
        wanted = (
            (GAIN, "gain", camera.gain),
            (WHITE_BALANCE, "white_balance_k", camera.white_balance_k),
            (MAINS, "mains_hz", mains),
        )
        for control, key, value in wanted:
            span = spans.get(control)
            if value is not None and not (span and span.minimum <= value <= span.maximum):
                problems.add(f"{name} cannot take `{key}` = {value}: it has {_describe(span)}.")
            elif span:
                self.fixed[control] = span.default if value is None else _on_step(span, value)
        problems.raise_any()

    def focus(self, steps: int) -> int | None:
        """The lens control's value; None if there is no such position. The kernel would round or wrap it silently."""
        span = self._focus
        if span is None:
            return None
        base = span.default if self._camera.focus is None else self._camera.focus
        value = _on_step(span, base) + steps * span.step
        return value if span.minimum <= value <= span.maximum else None

    def exposure(self, shot: Shot) -> int | None:
        """The exposure control's value; None if the camera has no such control."""
        if (span := self._exposure) is None:
            return None
        wanted = shot.exposure or self._camera.exposure_for(shot.lamps, shot.stops)
        return _on_step(span, min(max(wanted, span.minimum), self._longest(span)))

    def _longest(self, span: ControlRange) -> int:
        """An exposure cannot outlast its frame."""
        return min(span.maximum, int(1 / self.mode.fps / EXPOSURE_UNIT_S))

    def _set_mode(self, video: VideoDevice, shared: VideoSettings, plan: Plan) -> Mode:
        width, height = plan.size
        modes = video.modes(width, height)
        if not modes:
            sizes = ", ".join(f"{w}x{h}" for w, h in video.sizes()) or "none that can be listed"
            raise InputError(f"{self._name} lacks the size {width}x{height}. It has {sizes}. Set `size` in the plan.")
        decodes = all(mode.pixel_format == "BGR3" for mode in modes)  # as OpenCV, which applies `pixel_format` itself
        formats: list[str] = [shared.pixel_format] if shared.pixel_format and not decodes else ["YUYV", "MJPG", "BGR3"]
        if plan.format == "native":
            formats = [name for name in formats if name == "MJPG"]
        usable = [mode for mode in modes if mode.pixel_format in formats]
        if not usable:
            has = ", ".join(sorted({mode.pixel_format for mode in modes}))
            needs = [f"`video.pixel_format` asks for {shared.pixel_format}"] if shared.pixel_format else []
            needs += ['the plan\'s `format = "native"` needs MJPG'] if plan.format == "native" else []
            but = " and ".join(needs) or "only YUYV, MJPG and BGR3 can be read"
            raise InputError(f"{self._name} has {has} at {width}x{height}, but {but}.")
        wanted = min(usable, key=lambda mode: (formats.index(mode.pixel_format), abs(mode.fps - shared.fps)))
        if wanted.pixel_format == "MJPG":
            need_extra("mjpeg", "A camera that sends MJPG")
        chosen = video.set_mode(wanted)
        if chosen[:3] != wanted[:3]:
            raise InputError(
                f"{self._name} lacks the size {width}x{height} in {wanted.pixel_format}: it chose "
                f"{chosen.width}x{chosen.height} in {chosen.pixel_format}. Set `size` in the plan."
            )
        return chosen

    def _check_exposure(self, plan: Plan) -> None:
        span = self._exposure
        if span and not all(span.minimum <= value <= self._longest(span) for value in self._camera.exposure):
            raise InputError(
                f"{self._name} takes an `exposure` from {span.minimum} to {self._longest(span)} at {self.mode.fps:g} "
                f"frames a second, not {list(self._camera.exposure)}. Change it, or lower `video.fps`."
            )
        for lamps, stops in (light for light in plan.all_lights if light.stops):
            base, offset = (self.exposure(Shot(lamps, 0, by)) for by in (0, stops))
            if not (base and offset):
                raise InputError(f"{self._name} has no exposure control, so the plan's lights can have no `stops`.")
            if abs(math.log2(offset / base) - stops) > MOST_STOPS_OFF:
                raise InputError(
                    f"{self._name} has no exposure {stops:+g} stops from its {base} for lamps {sorted(lamps)}: the "
                    f"nearest is {math.log2(offset / base):+.1f}. Many webcams have only whole stops, and none can "
                    "expose for longer than a frame.",
                    RunCommand("calibrate --plan PLAN", to="leave room for the plan's stops"),
                )

    def _check_focus(self, steps: tuple[int, ...]) -> None:
        if self._focus is None and steps != (0,):
            raise InputError(f"{self._name} has no focus control. Set `focus_steps = [0]` in the plan.")
        if self._focus and (outside := [step for step in steps if self.focus(step) is None]):
            base = self._focus.default if self._camera.focus is None else self._camera.focus
            raise InputError(
                f"{self._name} cannot reach focus steps {outside} from its base focus {base}: its lens has "
                f"{_describe(self._focus)}. Change its `focus` in the rig file, or `focus_steps` in the plan."
            )


def _on_step(span: ControlRange, value: int) -> int:
    """What uvcvideo makes of a value without telling. Records and the freshness rule must have the true one."""
    return span.minimum + (value - span.minimum + span.step // 2) // span.step * span.step


def _describe(span: ControlRange | None) -> str:
    return f"{span.minimum} to {span.maximum} in steps of {span.step}" if span else "no such control"
