"""`sim populate`: gives the simulator's toys and rigs to a batch of captures."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from hardware_sim.render.sight import arch_pose
from hardware_sim.render.toys import CATEGORIES
from hardware_sim.world.stock import PLAINS, backgrounds_for, length_mm, setting_of
from ingest.calibration import fitted_side
from ingest.errors import InputError, Problems
from ingest.model.filters import choose
from ingest.model.names import MAIN, GridKey
from ingest.model.records import InstanceRecord
from ingest.mounts import local_path
from ingest.registry.backgrounds import PLAIN, add_backgrounds, list_backgrounds
from ingest.registry.categories import categories as known_categories
from ingest.store import Store
from ingest.writing.claim import axes_with
from rig.config.plan import Plan
from rig.grids.capture import CaptureResult
from rig.sessions.batch import Batch, BatchResult
from turnrig.api.capturing import capture, chosen_plan
from turnrig.api.rig_file import simulated_rig

STUDIED = ("boat", "bus", "f1car", "tank", "train", "ufo", "van")  # those that the paper's studies use
# The checks look at each light twice in any case, so a second focus costs little.
STUDY_PLAN = Plan(cameras=(0, 2, 5, 10), focus_steps=(0, 3), size=(320, 240), format="native")
MOST_GRIDS = 20_000  # iLab-20M has about 17,000
MOST_PRINTS = 125


def populate(
    store: str | Path,
    *,
    categories: str | Sequence[str] = STUDIED,
    instances: int = 10,
    backgrounds: int = 1,
    plain: int = 1,
    plan: Plan | str | Path | None = None,
    collection: str = MAIN,
    seed: int = 0,
    jobs: int | None = None,
    on_progress: Callable[[BatchResult], None] = lambda result: None,
) -> BatchResult:
    """Shoots each instance on `backgrounds` prints that suit it and `plain` colours. Complete grids are left alone."""
    target, problems = Store(local_path(store)), Problems()
    with problems:
        target.admit("simulated")
    with problems:
        asked = choose("category", categories, (*CATEGORIES, "all"))
        names = CATEGORIES if "all" in asked else sorted(asked)
    with problems:
        collection = GridKey.checked(collection, "car", instances, 0).collection
        chosen = chosen_plan(target, collection, plan) or STUDY_PLAN
        axes_with(target, collection, chosen.axes)  # refuses a plan that the collection cannot take
        with simulated_rig({})[0] as rig:
            rig.connect(chosen, chosen.cameras, table=False, lamps=frozenset())
    if not (0 <= plain <= len(PLAINS) and backgrounds >= 0 and plain + backgrounds):
        problems.add(f"An instance needs at least one background, and there are {len(PLAINS)} plain ones.")
    problems.raise_any()
    if (grids := len(names) * instances * (backgrounds + plain)) > MOST_GRIDS or backgrounds > MOST_PRINTS:
        raise InputError(
            f"That is {grids:,} grids, on {backgrounds:,} prints each. "
            f"One run makes at most {MOST_GRIDS:,} grids, on {MOST_PRINTS} prints each."
        )

    suits = {name: record.suits for name, record in known_categories(target).items()}
    keys = [
        GridKey(collection, name, instance, background)
        for instance in range(1, instances + 1)  # so that a store that is half full has every category
        for name in names
        for background in backgrounds_for(suits[name], instance, backgrounds, plain)
    ]
    if (batch := Batch(target, keys, chosen)).due:
        _register(target.create("simulated"), {key.background for key in keys})
        batch.run(partial(_shoot, target.root, chosen, seed), jobs, on_progress)
    return batch.result


def _register(store: Store, numbers: set[int]) -> None:
    for number in sorted(numbers - {record.number for record in list_backgrounds(store)}):
        add_backgrounds(store, [number], [setting_of(number) or PLAIN], notes="simulated", credit="drawn by turnrig")


def _shoot(root: Path, plan: Plan, seed: int, key: GridKey) -> CaptureResult:
    """Each grid has a new rig, so that its pictures do not depend on which grids came before."""
    warnings = logging.getLogger(capture.__module__)
    warnings.disabled = True  # toys may look alike, but here each is known to be another
    try:
        _measure(Store(root), key, plan)
        with simulated_rig({"sim": {"seed": seed}})[0] as rig:
            return capture(rig, root, plan=plan, **asdict(key))
    finally:
        warnings.disabled = False


def _measure(store: Store, key: GridKey, plan: Plan) -> None:
    """Registers a new toy with its length, and with the crop that a rig calibrated with the board would fit to it."""
    with store.lock():
        if store.instance(key) is None:
            size_mm = length_mm(key.category, key.instance)
            (width, height), pose = plan.size, arch_pose(0)
            side = fitted_side(size_mm, pose.focal * width / height, pose.distance_mm)
            record = InstanceRecord(category=key.category, number=key.instance, size_mm=size_mm, crop_side=side)
            store.write(store.instance_path(key.collection, key.category, key.instance), record)
