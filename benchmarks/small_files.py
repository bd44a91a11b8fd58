"""Bulk jobs on many small files: `python -m benchmarks.small_files [--quick] [speed|angles|memory] [FILES]`.

Each time includes making the result durable, and so does each floor's. The sources are in the page cache.
"""

import io
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.commands import Cost, cost, turnrig
from benchmarks.table import Row, run

REPEATS = 3
MOMENTS = 6
ANGLED = "{instance}_{angle}.jpg"
FLOORS = {"folders": "cp, sync", "webdataset": "tar, sync", "parquet": "tar, sync"}


def lay_out(source: Path, names: Iterator[str], side: int) -> None:
    """JPEGs that all differ. At 256 pixels they have 13 kB, as iLab-2M's do."""
    coarse = np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8)
    Image.fromarray(coarse).resize((side, side)).save(file := io.BytesIO(), "JPEG")
    data, made = file.getvalue(), set()
    for number, name in enumerate(names):
        if (folder := (source / name).parent) not in made:
            folder.mkdir(parents=True)
            made.add(folder)
        (source / name).write_bytes(b"%s%08d%s" % (data[:-12], number, data[-4:]))  # changes the last block's pixels
    os.sync()


def _delete(folder: Path) -> None:
    """Many files at a time, since on some disks each deletion waits for the drive."""
    if folder.exists():
        subprocess.run(["sh", "-c", 'find "$0" -type f -print0 | xargs -0 -P 16 -n 1000 rm -f', folder], check=True)
        shutil.rmtree(folder)


def _export(store: Path, shape: str, out: Path) -> Cost:
    return turnrig("export", out, "--store", store, "--format", shape)


def _warmed(source: Path, job: Callable[[Path], Cost], out: Path) -> Cost:
    subprocess.run(["tar", "cf", "/dev/zero", "-C", source, "."], check=True)  # for /dev/null it would read no file
    os.sync()
    return job(out)


def _slowest_stop_s(command: Callable[[int], Sequence[object]], lasts_s: float) -> float:
    """The longest that a command goes on after Ctrl-C, at moments spread over its time. It is made anew for each."""
    waits_s = []
    for moment in range(1, MOMENTS + 1):
        words = [sys.executable, "-m", "turnrig", *map(str, command(moment))]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            time.sleep(lasts_s * moment / (MOMENTS + 1))
            process.send_signal(signal.SIGINT)
            sent_s = time.perf_counter()
        waits_s.append(time.perf_counter() - sent_s)
    return max(waits_s)


def speed(top: Path, files: int) -> Iterator[Row]:
    cells = islice(product(range(1, 200), range(5), range(11), range(8), range(5)), files)
    names = ("car/car-i{:04}-b{:04}-c{:02}-r{:02}-l{}-f0.jpg".format(*cell) for cell in cells)
    source, store = top / "source", top / "store"
    lay_out(source, names, 256)
    turnrig("import", source, "--store", store, "--layout", "ilab")
    jobs: dict[str, tuple[Path, Callable[[Path], Cost]]] = {
        "cp, sync": (source, lambda out: cost("sh", "-c", 'cp -r "$0" "$1" && sync -f "$1"', source, out)),
        "tar, sync": (source, lambda out: cost("sh", "-c", 'tar cf "$1" -C "$0" . && sync "$1"', source, out)),
        "import": (source, lambda out: turnrig("import", source, "--store", out, "--layout", "ilab")),
        "merge": (store, lambda out: turnrig("merge", store, "--store", out)),
        **{f"export --format {shape}": (store, partial(_export, store, shape)) for shape in FLOORS},
    }
    # Nothing is deleted meanwhile, because ext4 is slow to make files for a while after that.
    outs = (top / f"out-{n}" for n in count())
    rounds = [{name: _warmed(*job, next(outs)) for name, job in jobs.items()} for _ in range(REPEATS)]
    best = {name: min(costs[name] for costs in rounds) for name in jobs}
    for name in list(jobs)[2:]:
        taken, floor = best[name], FLOORS.get(name.split()[-1], "cp, sync")
        note = f"{taken.wall_s / best[floor].wall_s:.1f}x; CPU {taken.cpu_s:.2f} s against {best[floor].cpu_s:.2f} s"
        yield Row(f"{name}, {files:,} files of 13 kB", taken.wall_s, taken.peak_mb, floor, best[floor].wall_s, note)


def angles(top: Path, files: int) -> Iterator[Row]:
    """Each image has an angle of its own, and each object 20 images."""
    for size in (files // 10, files):
        yield from _with_angles(top / str(size), size)


def _with_angles(top: Path, files: int) -> Iterator[Row]:
    lay_out(top / "source", (f"{1 + n // 20}_{n * 137.50776 % 360:.5f}.jpg" for n in range(files)), 32)

    def rebuild(run: int) -> Sequence[object]:
        (top / "backup-0/catalog.sqlite").unlink(missing_ok=True)
        return "repair", "--store", top / "backup-0", "--quick"

    commands: dict[str, Callable[[int], Sequence[object]]] = {
        "import": lambda run: ("import", top / "source", "--store", top / f"store-{run}", "--pattern", ANGLED),
        "merge": lambda run: ("merge", top / "store-0", "--store", top / f"backup-{run}"),
        "rebuild": rebuild,
    }
    for name, command in commands.items():
        taken = turnrig(*command(0))
        note = f"CPU {taken.cpu_s:.2f} s; Ctrl-C ends it within {_slowest_stop_s(command, taken.wall_s):.2f} s"
        yield Row(f"{name}, {files:,} measured angles", taken.wall_s, taken.peak_mb, note=note)


def memory(top: Path, files: int) -> Iterator[Row]:
    """All are photographs of one category."""
    for size in (files // 10, files):
        source, store, out = (top / f"{name}-{size}" for name in ("source", "store", "out"))
        lay_out(source, (f"cat/{n // 1000}/{n}.jpg" for n in range(size)), 16)
        for name, arguments in {
            "import": (source, "--pattern", "{category}/*/*.jpg", "--store", store),
            "verify": ("--store", store),
            "repair": ("--store", store),
            "merge": (store, "--store", out),
            **{f"export --format {shape}": (out, "--store", store) for shape in FLOORS},
        }.items():
            taken = turnrig(*name.split(), *arguments)
            for used in (source, out):
                _delete(used)
            yield Row(f"{name}, {size:,} photographs", taken.wall_s, taken.peak_mb, note=f"CPU {taken.cpu_s:.1f} s")


def measure(quick: bool) -> Iterator[Row]:
    parts = {speed: 40_000, angles: 40_000, memory: 1_000_000}
    size = next((int(word) for word in sys.argv if word.isdigit()), None)
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        with TemporaryDirectory() as folder:
            yield from part(Path(folder), size or parts[part] // (20 if quick else 1))
            _delete(Path(folder))


if __name__ == "__main__":
    run(measure)
