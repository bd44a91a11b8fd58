"""Setup from its first question to the rig file."""

import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from ingest.errors import InputError, UseOption
from ingest.store.files import Files
from rig.config.settings import RigSettings
from rig.control.failures import CaptureFailure
from rig.devices import DeviceError
from rig.seams import Bench
from rig.setup.arch import order_cameras
from rig.setup.arms import choose_arms
from rig.setup.ports import choose_lamps, choose_table
from rig.setup.questions import Confirm, Interviewee, ask
from rig.setup.rig_text import rig_text
from rig.setup.wiring import order_relays, turns_backwards

_T = TypeVar("_T")


@dataclass(frozen=True)
class SetUp:
    """The result of setup: the settings written, and where its pictures are."""

    settings: RigSettings
    pictures: Path
    old_file: Path | None  # where the rig file that was there has gone


def set_up(bench: Bench, person: Interviewee, path: Path, appendix: str = "", arms: int = 0) -> SetUp:
    """Writes the rig file last, with `appendix` at its end. No device is open, and no relay on, during a question."""
    _check_target(person, path)
    folder = path.with_name(f"{path.stem}-pictures")
    person.tell("Step 1 of 5: the turntable. Nothing is sent to a port until you choose it.")
    table = choose_table(bench, person)
    person.tell("Step 2 of 5: the lamps.")
    lamps = choose_lamps(bench, person, taken=[table.port])
    settings = RigSettings(turntable=table, lamps=lamps)
    if arms:
        person.tell("The arms. They do not move during setup.")
        chosen = choose_arms(bench, person, arms, lamps, [table.port, lamps.port], folder)
        settings = settings.model_copy(update={"arms": chosen})
    taken = {camera.device for camera in settings.arm_cameras.values()}
    text = "Has the rig an arch of cameras too, for grids?"
    others = "y" if any(camera.name not in taken for camera in bench.discovery.video_devices()) else "n"
    if not taken or ask(person, Confirm(topic="arch", text=text, default=others)):
        settings = _set_up_arch(bench, person, settings, taken, folder)
    old_file = _keep_old(path)
    Files().replace(path, (rig_text(settings) + appendix).encode())
    return SetUp(settings, folder, old_file)


def _set_up_arch(
    bench: Bench, person: Interviewee, settings: RigSettings, taken: set[str], folder: Path
) -> RigSettings:
    table, lamps = settings.turntable, settings.lamps
    assert table and lamps
    person.tell("Step 3 of 5: the cameras.")
    text = "Put a patterned print on the plate, and an object on it that faces one end of the arch. Ready?"
    while not ask(person, Confirm(topic="ready", text=text, default="y")):
        person.tell("Any magazine page and any toy will do. Ctrl-C leaves setup.")
    settings = settings.model_copy(update={"cameras": order_cameras(bench, person, lamps, folder, taken)})
    person.tell("Step 4 of 5: which relay is which lamp." + ("" if lamps.port else " There are none."))
    if lamps.port:
        relays = _until_it_works(person, partial(order_relays, bench, person, settings, folder))
        lamps = lamps.model_copy(update={"relays": relays})
        settings = settings.model_copy(update={"lamps": lamps})
    person.tell("Step 5 of 5: which way the motor turns." + ("" if table.port else " There is none."))
    if table.port:
        reverse = _until_it_works(person, partial(turns_backwards, bench, person, settings, folder))
        table = table.model_copy(update={"reverse": reverse})
        settings = settings.model_copy(update={"turntable": table})
    return settings


def _until_it_works(person: Interviewee, step: Callable[[], _T]) -> _T:
    """A loose cable should not cost the answers given so far."""
    while True:
        try:
            return step()
        except (DeviceError, CaptureFailure, InputError) as error:
            if not ask(person, Confirm(topic="retry", text=f"{error}\nTry again?", default="y")):
                raise


def _check_target(person: Interviewee, path: Path) -> None:
    """Refuses a path that cannot be written, before any question is asked."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Name the rig file to write, such as {path / 'rig.toml'}.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path} cannot be written: {path.parent} is no folder that you may write to.")
    text = f"{path} is there already. Replace it at the end? A copy is kept."
    if path.exists() and not ask(person, Confirm(topic="overwrite", text=text, default="n")):
        raise InputError(f"{path} is left as it is.", UseOption("rig", to="write another file", value="FILE"))


def _keep_old(path: Path) -> Path | None:
    if not path.exists():
        return None
    copy = next(name for n in itertools.count(1) if not (name := path.with_name(f"{path.name}.old{n}")).exists())
    Files().replace(copy, path.read_bytes())
    return copy
