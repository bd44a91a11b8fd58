"""A full grid against its peers and its floor: `make bench`, or `python -m benchmarks.capture [software|rig]`.

Every figure is the wall time of a whole process, imports included. It needs 6 GB in TMPDIR, on a real disk.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ingest.encoding import encode_png
from ingest.verdicts import CHECKS
from rig.pixels import decode
from rig.seams import Mode
from turnrig import open_store

ROUNDS = 3
NO_CHECKS = ["--waive", ",".join(CHECKS)]


class Run(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    written: int  # bytes of full-size PNG


def floor_s(*, checks: bool) -> float:
    """Derived in docs/performance.md."""
    period, four, one = 1 / 15, 0.0166, 0.0664
    wait = period * (1 + 11 / 12 + 0.98)
    grid = 1.5 + 0.4 + 7 * 2.0 + 16 * 0.4 + 96 * 0.1 + 24 * (four + 4 * one + 5 * wait)
    return grid + (0.4 + 2.0 + 2 * (four + wait) if checks else 0)


def timed(out: Path, *arguments: object) -> Run:
    shutil.rmtree(out, ignore_errors=True)
    os.sync()  # or one run would pay for the writes that another left in the cache
    began = time.perf_counter()
    command = [sys.executable, "-m", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall_s = time.perf_counter() - began
    if status:
        raise SystemExit(f"This failed: {' '.join(command)}")
    written = sum(path.stat().st_size for path in out.rglob("*.png") if "crop" not in path.name)
    return Run(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, written)


class Bench:
    def __init__(self, folder: Path, backgrounds: Path) -> None:
        self.folder, self.out = folder, folder / "out"
        common = f"[sim]\nbackgrounds = {json.dumps(str(backgrounds))}\n"
        rigs = {"render": "", "replay": 'replay = "frames"', "real": 'replay = "frames"\nclock = "real"'}
        for name, keys in rigs.items():
            (folder / f"{name}.toml").write_text(common + keys)
        (folder / "small.toml").write_text("angles_deg = [0, 45, 90]\ncameras = [0, 5, 10]\nsize = [320, 240]")
        self.ours("replay")
        # In a child, because the processes that this one starts inherit its peak memory.
        subprocess.run([sys.executable, "-m", "benchmarks.capture", "list", folder], check=True)

    def ours(self, rig: str, *more: object) -> Run:
        grid = ("--category", "car", "--instance", 1, "--background", 7)
        return timed(
            self.out, "turnrig", "capture", "--rig", self.folder / f"{rig}.toml", "--store", self.out, *grid, *more
        )

    def peer(self, script: str, source: str) -> Run:
        return timed(self.out, f"benchmarks.{script}", self.folder / source, self.out)


def list_frames(folder: Path) -> None:
    """Tell the peer which of the replayed frames are the grid's."""
    frames = {
        hashlib.sha256(encode_png(decode(path.read_bytes(), Mode("YUYV", 960, 720, 15)))).hexdigest(): str(path)
        for path in (folder / "frames").iterdir()
    }
    names = {Path(row.path).name: frames[row.sha256] for row in open_store(folder / "out").query()}
    (folder / "frames.json").write_text(json.dumps(names))


def medians(jobs: dict[str, Callable[[], Run]], rounds: int) -> dict[str, Run]:
    runs = [{name: job() for name, job in jobs.items()} for _ in range(rounds)]
    return {name: Run(*map(median, zip(*(run[name] for run in runs), strict=True))) for name in jobs}


def software(bench: Bench) -> None:
    jobs = {
        "Bluesky + ophyd-async": lambda: bench.peer("capture_bluesky", "frames.json"),
        "replay, checks waived": lambda: bench.ours("replay", *NO_CHECKS),
        "replay, all checks": lambda: bench.ours("replay"),
        "rendered, all checks": lambda: bench.ours("render"),
    }
    runs = medians(jobs, ROUNDS)
    peer = runs["Bluesky + ophyd-async"]
    print(f"{'software cost':24} wall s   CPU s  peak MB  speed-up  PNG size")
    for name, run in runs.items():
        ratios = f"{peer.wall_s / run.wall_s:8.2f}x {run.written / peer.written:8.3f}x"
        print(f"{name:24}{run.wall_s:7.2f} {run.cpu_s:7.2f} {run.peak_mb:8.0f} {ratios}")
    small = medians({"small": lambda: bench.ours("render", "--plan", bench.folder / "small.toml")}, ROUNDS)["small"]
    print(f"{'small plan, rendered':24}{small.wall_s:7.2f} {small.cpu_s:7.2f} {small.peak_mb:8.0f}", flush=True)


def rig_time(bench: Bench) -> None:
    plain = bench.peer("capture_plain", "real.toml").wall_s
    print(f"{'rig time':24} wall s  floor s  over it  speed-up\n{'plain script':24}{plain:7.1f}")
    for name, more in (("checks waived", NO_CHECKS), ("all checks", [])):
        wall_s, floor = bench.ours("real", *more).wall_s, floor_s(checks=not more)
        print(f"{name:24}{wall_s:7.1f} {floor:8.1f} {wall_s / floor - 1:8.1%} {plain / wall_s:8.2f}x", flush=True)


def main(parts: list[str]) -> None:
    if parts[:1] == ["list"]:
        return list_frames(Path(parts[1]))
    backgrounds = Path(os.environ.get("TURNRIG_TEST_DATA", "")).absolute() / "aerial"
    if not backgrounds.is_dir():
        raise SystemExit("Set TURNRIG_TEST_DATA to a folder that has aerial photographs in aerial/.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), backgrounds)
        for part in parts or ["software", "rig"]:
            {"software": software, "rig": rig_time}[part](bench)
    return None


if __name__ == "__main__":
    main(sys.argv[1:])
