"""A catalog of 22.5 million images, against pandas and against one grid: `python -m benchmarks.scale DIR [PART...]`.

DIR needs 6.5 GB, and is reused. The parts are pandas, calls, commands and starts. One simulated grid
of the paper's plan is captured, and its rows are copied under other labels; one grid in twenty lacks some images.
"""

import random
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import TextIO

from benchmarks.commands import turnrig
from ingest.categories import categories
from ingest.filters import Term
from ingest.indexing import bitmap
from ingest.names import GridKey, cell_tag
from ingest.query import Selection
from ingest.records import InstanceRecord
from ingest.store import Store
from turnrig import open_store

IMAGES = 22_500_000
BACKGROUNDS_AN_INSTANCE = 20
REPEATS = 5
FACTORS = ["category", "instance", "background", "camera", "rotation", "light", "focus"]
SLICE = {"category": "boat,bus,car", "camera": "0,5", "light": 0}


def capture(folder: Path, store: str, plan: str, instance: int = 1) -> tuple[object, ...]:
    (folder / "plan.toml").write_text(f"size = [320, 240]\n{plan}")
    grid = ("--category", "car", "--instance", instance, "--background", 0)
    return "capture", "--rig", "sim", "--store", folder / store, "--plan", folder / "plan.toml", *grid, "--yes"


def build(folder: Path) -> None:
    turnrig(*capture(folder, "one", ""))
    store = Store(shutil.copytree(folder / "one", folder / "many"))
    rows, chance = list(open_store(store.root).query()), random.Random(0)
    tails = [(cell_tag(row[4:8]), f"{','.join(map(str, row[4:10]))}\n") for row in rows]
    names, images = [name for name in categories(store) if name != "calibration"], 0
    keys = (
        GridKey("main", category, number, background)
        for number in count(1)
        for category in names
        for background in [0, *chance.sample(range(1, 132), BACKGROUNDS_AN_INSTANCE - 1)]
    )
    with closing(sqlite3.connect(store.catalog.path)) as database, (folder / "rows.csv").open("w") as csv:
        database.execute("PRAGMA journal_mode = OFF")
        for table in ("series", "detail", "image", "figure"):
            database.execute(f"CREATE TEMP TABLE one_{table} AS SELECT * FROM {table}")
        csv.write(f"path,{','.join(FACTORS)},angle_deg,sha256\n")
        for number, key in enumerate(keys, 2):
            slots = list(range(len(rows)))
            if key != GridKey("main", "car", 1, 0):
                slots = sorted(chance.sample(slots, chance.randrange(1, len(slots)))) if number % 20 == 0 else slots
                _clone(database, number, key, slots, len(rows))
            _write_csv(csv, key, [tails[slot] for slot in slots])
            if store.instance(key) is None:
                record = InstanceRecord(category=key.category, number=key.instance)
                store.write(store.instance_path("main", key.category, key.instance), record)
            if (images := images + len(slots)) >= IMAGES:
                break
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")


def _clone(database: sqlite3.Connection, number: int, key: GridKey, slots: list[int], planned: int) -> None:
    whole = len(slots) == planned
    labels = {"category": key.category, "instance": key.instance, "background": key.background}
    paths = {"frames": key.series.path("*", "png"), "crops": key.series.path("*", "png", crop=True)}
    for table, changes in (
        ("series", {"id": number, **labels, "stored": len(slots), "complete": whole, "present": bitmap(slots)}),
        ("detail", {"series": number, "uuid": random.Random(number).randbytes(16).hex(), **paths}),
        ("image", {"series": number}),
        ("figure", {"series": number}),
    ):
        columns = (name for _, name, *_ in database.execute(f"PRAGMA table_info({table})"))
        values = ", ".join(f":{name}" if name in changes else f'"{name}"' for name in columns)
        only = f"WHERE slot IN ({','.join(map(str, slots))})" if table == "image" and not whole else ""
        database.execute(f"INSERT INTO {table} SELECT {values} FROM one_{table} {only}", changes)


def _write_csv(csv: TextIO, key: GridKey, tails: list[tuple[str, str]]) -> None:
    stem, labels = f"{key.folder()}/{key.stem}", f".png,{key.category},{key.instance},{key.background},"
    csv.write("".join([stem + tag + labels + tail for tag, tail in tails]))


def timed(work: Callable[[], object], repeats: int = 1) -> tuple[float, object]:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - began)
    return min(times), answer


def calls(folder: Path) -> None:
    def query(**filters: Term) -> Selection:
        return open_store(folder / "many").query(**filters)

    for name, work in {
        "status": lambda: open_store(folder / "many").status(),
        "count of a slice": lambda: query(**SLICE).count(),
        "count of one camera": lambda: query(camera=5).count(),
        "count by category and camera": lambda: len(query().count_by("category", "camera")),
        "sample of 2,000": lambda: len(list(query().sample(2000))),
        "sample of 2,000 by category": lambda: len(list(query().sample(2000, by="category"))),
    }.items():
        print("{}: {:.3f} s, {}".format(name, *timed(work, REPEATS)))
    size = (folder / "many/catalog.sqlite").stat().st_size
    print(f"catalog: {size / 1e9:.2f} GB, {size / open_store(folder / 'many').status().images:.1f} bytes an image")


def commands(folder: Path) -> None:
    for many, one in (
        (["status"], None),
        (["query", "--count", "--camera", 5], None),
        (["query", "--sample", 2000], ["query", "--sample", 1320]),
    ):
        pairs = [
            (turnrig(*many, "--store", folder / "many"), turnrig(*one or many, "--store", folder / "one"))
            for _ in range(REPEATS)
        ]
        large, small = map(min, zip(*pairs, strict=True))
        print(f"{many}: {large}; on one grid {small}; {large.wall_s / small.wall_s:.2f}x")
    print("listing a 55th:", turnrig("query", "--camera", 5, "--light", 0, "--store", folder / "many"))


def starts(folder: Path) -> None:
    """Without the `object` check, which holds a new toy against the others while the rig shoots."""
    plan, pairs = "angles_deg = [0]\ncameras = [5]\nlights = [[1, 2, 3, 4]]\n", []
    for _ in range(3 * REPEATS):
        shutil.rmtree(folder / "empty", ignore_errors=True)
        unshot = Store(folder / "many").instances("main", "car")[-1].number + 1  # the same toy in both
        pairs.append(
            tuple(turnrig(*capture(folder, store, plan, unshot), "--waive=object") for store in ("many", "empty"))
        )
    medians = (sorted(costs)[len(costs) // 2] for costs in zip(*pairs, strict=True))
    print("capture of 3 images: {}; on an empty store {}".format(*medians))


def pandas(folder: Path) -> None:
    """It is given every advantage: it reads only the columns of factors, as small types, even for the sample."""
    import pandas

    types = dict.fromkeys(FACTORS, "int16") | {"category": "category"}
    for engine in ("c", "pyarrow"):
        read_s, table = timed(
            lambda e=engine: pandas.read_csv(folder / "rows.csv", usecols=FACTORS, dtype=types, engine=e)
        )
        print(f"pandas, engine {engine}: {read_s:.1f} s to read the CSV")
    for name, work in {
        "status": lambda: (len(table), table.groupby(FACTORS[:3], observed=True).ngroups),
        "count of a slice": lambda: int(
            (table.category.isin(["boat", "bus", "car"]) & table.camera.isin([0, 5]) & (table.light == 0)).sum()
        ),
        "sample of 2,000": lambda: len(table.sample(2000, random_state=0)),
    }.items():
        print("then {}: {:.3f} s, {}".format(name, *timed(work)))


if __name__ == "__main__":
    root = Path(sys.argv[1]).absolute()
    if not (root / "many").exists():
        root.mkdir(parents=True, exist_ok=True)
        build(root)
    for part in (pandas, calls, commands, starts):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(root)
