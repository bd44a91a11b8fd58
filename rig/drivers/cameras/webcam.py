"""A webcam with fixed settings, which hands over only frames exposed after everything settled."""

import errno
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rig.config.plan import Plan
from rig.config.settings import RigSettings
from rig.devices import DeviceError, Frame, NeverStarted, Shot
from rig.drivers.cameras.controls import EXPOSURE, EXPOSURE_UNIT_S, FOCUS, GAIN, NAMES, WHITE_BALANCE, Controls
from rig.seams import Buffer, Clock, VideoDevice

START_LIMIT_S = 6.0
FRAME_LIMIT_S = 2.0
_REFUSALS = (errno.EINVAL, errno.ERANGE, errno.EACCES, errno.EILSEQ)  # of a control, by uvcvideo


class Webcam:
    """The `Camera` for any `VideoDevice`."""

    def __init__(self, video: VideoDevice, clock: Clock, number: int, rig: RigSettings, plan: Plan) -> None:
        self._name = rig.camera(number).name(number)
        self._video = video
        self._clock = clock
        self._timing = rig.timing
        self._camera = rig.camera(number)
        try:
            with self._named():
                self._controls = Controls(video, self._name, self._camera, rig.video, plan)
        except BaseException:
            self.close()
            raise
        self._period_s = 1 / self._controls.mode.fps
        self.streaming = self._awake = self._sharp = self._live = False
        self._wanted: dict[int, int] = {}
        self._applied: dict[int, int] = {}
        self._excuses = 0
        self._asked_s = self._polled_s = self._changed_s = self._lens_rests_s = self._exposure_acts_s = 0.0
        self._before: tuple[int, int] | None = None  # the last frame's sequence and fingerprint
        self._refused = "sent no frame"

    @property
    def settings(self) -> dict[str, object]:
        controls = self._controls
        return {
            "device": self._camera.device,
            "pixel_format": controls.mode.pixel_format,
            "fps": controls.mode.fps,
            "focus": controls.focus(0),
            "exposure": list(self._camera.exposure) if controls.exposure(Shot(frozenset(), 0)) else None,
            "gain": controls.fixed.get(GAIN),
            "white_balance_k": controls.fixed.get(WHITE_BALANCE),
            "automatic": sorted(controls.automatic),
        }

    def can_focus(self, steps: int) -> bool:
        return self._controls.focus(steps) is not None

    def start(self) -> bool:
        try:
            self._video.start()
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.ENOMEM):
                return False
            raise self._lost(error) from error
        self.streaming, self._awake, self._before, self._applied = True, False, None, {}
        return True

    def stop(self) -> None:
        self.streaming = self._awake = False
        with suppress(OSError):  # the next start will tell
            self._video.stop()

    def prepare(self, shot: Shot, *, live: bool) -> None:
        wanted = {EXPOSURE: self._controls.exposure(shot), FOCUS: self._controls.focus(shot.focus_steps)}
        self._wanted = {control: value for control, value in wanted.items() if value is not None}
        self._sharp, self._live = shot.lit, live
        self._asked_s, self._refused, self._excuses = self._clock.now(), "sent no frame", 5
        if self._awake:
            with self._named():
                self._apply(self._wanted)

    def idle_until(self, settled_s: float) -> float:
        # Early enough that the queue has room for the frame before the first good one.
        return self._earliest_stamp(settled_s) - 1.5 * self._period_s if self._awake else -math.inf

    def poll(self, settled_s: float) -> Frame | None:
        now = self._clock.now()
        # While this process is held up the queue fills with old frames, through no fault of the camera.
        if now - self._polled_s > 2 * self._period_s and self._excuses:
            self._asked_s, self._excuses = now, self._excuses - 1
        self._polled_s = now
        try:
            while buffer := self._video.dequeue():
                if not self._awake:
                    self._wake()
                elif self._is_good(buffer, self._earliest_stamp(settled_s)):
                    exposure = self._applied.get(EXPOSURE)
                    exposure_s = exposure * EXPOSURE_UNIT_S if exposure else None
                    return Frame(self._controls.mode, exposure_s, buffer.keep(), buffer.stamp_s - self._lag_s)
        except OSError as error:
            raise self._lost(error) from error
        if not self._awake and now > self._asked_s + START_LIMIT_S:
            raise NeverStarted(f"{self._name} started, but sent no frame in {START_LIMIT_S:g} s. Check its cable.")
        if self._awake and now > max(self._earliest_stamp(settled_s), self._asked_s) + self._limit_s:
            raise DeviceError(f"{self._name} {self._refused} for {self._limit_s:.1f} s. Check its cable.")
        return None

    def close(self) -> None:
        self.streaming = False
        with suppress(OSError):
            self._video.close()

    @property
    def _limit_s(self) -> float:
        return max(FRAME_LIMIT_S, 8 * self._period_s)

    def _earliest_stamp(self, settled_s: float) -> float:
        """The freshness rule."""
        rest_s = max(settled_s, self._changed_s, self._lens_rests_s if self._sharp else 0)
        return max(rest_s + self._lag_s, self._exposure_acts_s + self._period_s)

    @property
    def _lag_s(self) -> float:
        """A frame is stamped when its first packet arrives, up to this long after its exposure began."""
        exposure = self._applied.get(EXPOSURE)
        return (exposure * EXPOSURE_UNIT_S if exposure else self._period_s) + self._period_s

    def _is_good(self, buffer: Buffer, earliest_s: float) -> bool:
        before, self._before = self._before, None
        if buffer.stamp_s <= earliest_s - 2 * self._period_s:
            return False
        if buffer.flagged:
            self._refused = "sent only damaged frames"
            return False
        if self._live:
            self._before = (buffer.sequence, buffer.fingerprint())
        if buffer.stamp_s <= earliest_s:
            return False
        if self._before is None:
            return True
        # A frozen camera stamps an old picture anew. Only the frame just before can give that away.
        if before is None or before[0] + 1 != buffer.sequence:
            self._refused = "lost every other frame"
            return False
        self._refused = "is frozen, or no lamp shines: it repeated one picture (check `fresh`)"
        return before[1] != self._before[1]

    def _wake(self) -> None:
        """What is set before a stream's first frame can be ignored, and still read back right."""
        self._awake = True
        self._apply(self._controls.fixed | self._wanted)
        self._changed_s = max(self._changed_s, self._clock.now() + self._timing.start_s)

    def _apply(self, values: dict[int, int]) -> None:
        for control, value in values.items():
            if self._applied.get(control) != value:
                self._set(control, value)
                self._applied[control] = value
                now = self._clock.now()
                self._changed_s = max(self._changed_s, now)
                if control == EXPOSURE:
                    self._exposure_acts_s = now + self._timing.exposure_s
                elif control == FOCUS:
                    self._lens_rests_s = now + self._timing.lens_s

    def _set(self, control: int, value: int) -> None:
        try:
            self._video.set_control(control, value)
        except OSError as error:
            if error.errno not in _REFUSALS:
                raise
            raise DeviceError(
                f"{self._name} refuses {NAMES[control]} = {value} ({error.strerror}). A rig's camera must take "
                "manual exposure, white balance and focus."
            ) from error

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._lost(error) from error

    def _lost(self, error: OSError) -> DeviceError:
        return DeviceError(f"{self._name} failed: {error.strerror or error}. Check its cable.")
