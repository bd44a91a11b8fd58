"""Scenes from Python: turns what a user gives into a request for the engine."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from PIL import Image

from ingest.errors import Argument, InputError, Problems
from ingest.export.sheet import require_free
from ingest.model.filters import choose
from ingest.model.names import MAIN, SceneKey
from ingest.model.verdicts import SCENE_CHECKS
from ingest.mounts import local_path
from ingest.query.views import Views
from ingest.registry.categories import categories, look_alikes
from ingest.store import Store
from ingest.store.files import Files
from rig.control.connections import Rig
from rig.control.events import Event
from rig.scenes import capture as engine
from rig.scenes.dry_run import SceneEstimate, rehearse
from rig.scenes.preview import MOST_VIEWS as MOST_SHOWN
from rig.scenes.preview import draw_preview
from rig.scenes.scene_file import load_scene
from rig.scenes.views import MOST_VIEWS
from rig.scenes.wanted import SceneRequest
from turnrig.api.capturing import one_opencv_thread
from turnrig.api.rig_file import load_rig
from turnrig.terminal.capture import Terminal

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


def capture_scene(
    rig: Rig | str | Path,
    store: str | Path,
    *,
    scene: str | Path,
    views: int,
    seed: int = 0,
    name: str | None = None,
    collection: str = MAIN,
    redo: bool = False,
    waive: str | Iterable[str] = (),
    yes: bool = False,
    operator: str | None = None,
    on_event: Callable[[Event], None] = lambda event: None,
    terminal: Terminal | None = None,
) -> engine.SceneResult:
    """Shoot these views of a scene, or those missing. Raises InputError before anything moves, or CaptureStopped."""
    asked = _requested(
        rig, store, terminal or Terminal(yes=yes), scene, views, seed, name, collection, redo, waive, operator
    )
    with asked as (opened, target, request), one_opencv_thread():
        return engine.capture_scene(opened, target, request, on_event)


def rehearse_scene(rig: Rig | str | Path, store: str | Path, chart: Path, **request: Any) -> SceneEstimate:  # noqa: ANN401
    """Draw the views and paths of such a capture in `chart`. Nothing moves."""
    _check_out(chart, local_path(store), replace=True)
    with _requested(rig, store, Terminal(), **request) as asked:
        estimate, picture = rehearse(*asked)
    _save(picture, chart)
    return estimate


def preview_scene(views: Views, out: Path, *, most: int, seed: int, replace: bool) -> tuple[int, int]:
    """Draw some of these views with their boxes. Returns how many it shows, and how many there are."""
    if not 1 <= most <= MOST_SHOWN:
        raise InputError(Argument("most"), f"must be from 1 to {MOST_SHOWN}, not {most}.")
    _check_out(out, views.store.root, replace=replace)
    if not (matching := views.count()):
        raise InputError(f"No view of a scene in {views.store.root} matches, so there is nothing to draw.")
    rows = list(views.sample(min(most, matching), seed))
    _save(draw_preview(views.store.root, rows), out)
    return len(rows), matching


def write_example(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out} exists. Choose another name.")
    here = Path(__file__).parent
    packed = here.with_name("example-scene.toml")  # a wheel holds it; an editable install leaves it in the clone
    source = packed if packed.is_file() else here.parents[1] / "examples/scene.toml"
    Files().replace(out.absolute(), source.read_bytes())


@contextmanager
def _requested(
    rig: Rig | str | Path,
    store: str | Path,
    terminal: Terminal,
    scene: str | Path,
    views: int,
    seed: int = 0,
    name: str | None = None,
    collection: str = MAIN,
    redo: bool = False,
    waive: str | Iterable[str] = (),
    operator: str | None = None,
) -> Iterator[tuple[Rig, Store, SceneRequest]]:
    target, problems = Store(local_path(store), operator=operator), Problems()
    if not 1 <= views <= MOST_VIEWS:
        more = ("Another", Argument("seed"), "adds more to the scene.")
        problems.add(Argument("views"), f"must be from 1 to {MOST_VIEWS}, not {views}.", *more)
    if not 0 <= seed < 2**32:
        problems.add(Argument("seed"), f"must be from 0 to {2**32 - 1}, not {seed}.")
    with problems:
        loaded = load_scene(scene, name)
        key = SceneKey.checked(collection, loaded.name)
    with problems:
        waived = choose("waive", waive or None, SCENE_CHECKS)
    with ExitStack() as stack:
        with problems:
            opened = rig if isinstance(rig, Rig) else stack.enter_context(load_rig(rig, terminal))
        problems.raise_any()
        known = categories(target)
        for category in sorted({one.category for one in loaded.layout.objects}):
            if like := look_alikes(category, known):
                logging.getLogger(__name__).warning("%s is a new category. Did you mean %s?", category, like[0])
        yield opened, target, SceneRequest(key, loaded, views, seed, redo, waived)


def _check_out(out: Path, store: Path, *, replace: bool) -> None:
    if out.suffix.lower() not in _FORMATS:
        raise InputError(f"{out} must end in .png or .jpg.")
    require_free(out, store, replace=replace)


def _save(picture: Image.Image, out: Path) -> None:
    data = io.BytesIO()
    picture.save(data, _FORMATS[out.suffix.lower()], quality=90, compress_level=1)
    Files().replace(out.absolute(), data.getvalue())
