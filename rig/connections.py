"""An open rig: its devices, connected when first needed and again after a failure."""

import errno
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Self, TypeVar

from ingest.errors import InputError, Problems
from rig.devices import Camera, DeviceError, Lamps, Turntable
from rig.drivers.camera import Webcam
from rig.drivers.grbl import GrblTurntable
from rig.drivers.relays import LcusLamps, NumatoLamps
from rig.plan import Plan
from rig.seams import Bench, Listed
from rig.settings import RigSettings

_T = TypeVar("_T")


class Rig:
    """It outlives a capture, so that the next one finds its devices open. Leaving `with` switches the lamps off."""

    def __init__(self, bench: Bench, settings: RigSettings) -> None:
        self.bench = bench
        self.settings = settings
        self.clock = bench.clock
        self.stop_requested = threading.Event()  # any thread may set it; every wait hears it
        self.cameras: dict[int, Camera] = {}  # those that are connected
        self.lens: dict[int, int] = {}  # the focus steps at which pictures have shown each lens to be
        self.most_streams: int | None = None  # learned where a full bus gives silence instead of an error
        self.plan = Plan()
        self._table: Turntable | None = None
        self._lamps: Lamps | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connect(self, plan: Plan, cameras: Iterable[int], *, table: bool, lamps: frozenset[int] | None) -> None:
        """Open what a job needs, and report at once everything that stands in its way. Nothing moves."""
        if (plan.size, plan.format, plan.focus_steps) != (self.plan.size, self.plan.format, self.plan.focus_steps):
            for number in list(self.cameras):
                self.drop_camera(number)
        self.plan = plan
        problems = Problems()
        steps: list[Callable[[], object]] = [partial(self.camera, number) for number in cameras]
        if lamps is not None:
            steps.insert(0, self.lamps)
            if (board := self.settings.lamps) and (lacking := sorted(lamps - self.all_lamps)):
                problems.add(f"The rig has lamps 1 to {len(board.relays)}, and no lamp {lacking[0]}.")
        for step in [*steps, self.table] if table else steps:
            with problems:
                try:
                    step()
                except DeviceError as error:
                    problems.add(str(error))
        problems.raise_any()

    @property
    def all_lamps(self) -> frozenset[int]:
        return frozenset(range(1, len(self.settings.lamps.relays) + 1) if self.settings.lamps else ())

    @property
    def has_index(self) -> bool:
        return bool(self.settings.turntable and self.settings.turntable.index)

    def table(self) -> Turntable:
        if self._table is None:
            if (settings := self.settings.turntable) is None:
                raise InputError("The rig file has no [turntable].")
            discovery = self.bench.discovery
            opener = partial(discovery.open_serial, settings.port, settings.baud)
            port = _opened(f"The turntable ({settings.port})", opener, discovery.serial_ports, "dialout")
            self._table = GrblTurntable(port, self.clock, settings)
        return self._table

    def lamps(self) -> Lamps:
        if self._lamps is None:
            if (settings := self.settings.lamps) is None:
                raise InputError("The rig file has no [lamps].")
            discovery = self.bench.discovery
            driver = LcusLamps if settings.driver == "lcus" else NumatoLamps
            opener = partial(discovery.open_serial, settings.port, driver.BAUD)
            port = _opened(f"The lamp board ({settings.port})", opener, discovery.serial_ports, "dialout")
            self._lamps = driver(port, self.clock, settings)
        return self._lamps

    def camera(self, number: int) -> Camera:
        if number not in self.cameras:
            if not 0 <= number < len(self.settings.cameras):
                raise InputError(
                    f"The rig file has {len(self.settings.cameras)} [[cameras]], counted from 0, and so not all of "
                    "those asked for. Add them, or list fewer under `cameras` in a plan."
                )
            device, discovery = self.settings.cameras[number].device, self.bench.discovery
            opener = partial(discovery.open_video, device)
            video = _opened(f"Camera {number} ({device})", opener, discovery.video_devices, "video")
            self.cameras[number] = Webcam(video, self.clock, number, self.settings, self.plan)
        return self.cameras[number]

    def drop_table(self) -> None:
        table, self._table = self._table, None
        if table:
            table.close()

    def drop_lamps(self) -> None:
        """The next connection switches every lamp off, whatever this one believed."""
        lamps, self._lamps = self._lamps, None
        if lamps:
            with suppress(DeviceError):
                lamps.close()

    def drop_camera(self, number: int) -> None:
        self.lens.pop(number, None)
        if camera := self.cameras.pop(number, None):
            camera.close()

    def leave_lamps_on(self) -> None:
        """For the one command that is asked to: relays keep their state when the program ends."""
        if self._lamps:
            self._lamps.release()
        self._lamps = None

    def close(self) -> None:
        with _undisturbed(), ExitStack() as last:
            for number in list(self.cameras):
                last.callback(self.drop_camera, number)
            last.callback(self.drop_table)
            lamps, self._lamps = self._lamps, None
            if lamps:
                lamps.close()


def _opened(name: str, opener: Callable[[], _T], listing: Callable[[], list[Listed]], group: str) -> _T:
    try:
        return opener()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
            there = ", ".join(found.name for found in listing()[:4]) or "none"
            why = f"is not there. Check its cable and the rig file. Connected devices of its kind include: {there}"
        elif error.errno in (errno.EACCES, errno.EPERM):
            why = f"may not be opened: permission denied. Add yourself to the group `{group}`, and log in again"
        elif error.errno == errno.EBUSY:
            why = "is in use by another program, such as another capture"
        else:
            why = f"cannot be opened: {error.strerror or error}"
        raise DeviceError(f"{name} {why}.") from error


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A second Ctrl-C must not leave the lamps on. Every step of closing has its own limit."""
    in_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM) if in_main else ():
            restore.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        yield
