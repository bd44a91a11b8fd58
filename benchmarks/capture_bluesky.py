"""The peer: Bluesky and ophyd-async write a grid's frames as `cv2` PNGs from threads, with no sync, hash or catalog.

Usage: python -m benchmarks.capture_bluesky FRAMES.json OUT. Its devices move in no time, as ours do on virtual time.
"""

import asyncio
import json
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
import cv2
import numpy as np
from bluesky import Msg, RunEngine
from ophyd_async.core import AsyncStatus, StandardReadable, init_devices, soft_signal_r_and_setter, soft_signal_rw


class Camera(StandardReadable):
    def __init__(self, frames: Iterator[tuple[str, str]], out: Path, name: str = "") -> None:
        self._frames, self._out = frames, out
        with self.add_children_as_readables():
            self.path, self._set_path = soft_signal_r_and_setter(str)
        super().__init__(name)

    @AsyncStatus.wrap
    async def trigger(self) -> None:
        name, source = next(self._frames)
        await asyncio.to_thread(self._write, source, name)
        self._set_path(name)

    def _write(self, source: str, name: str) -> None:
        yuyv = np.fromfile(source, np.uint8).reshape(720, 960, 2)
        cv2.imwrite(str(self._out / name), cv2.cvtColor(yuyv, cv2.COLOR_YUV2BGR_YUYV))


def main(listing: Path, out: Path) -> None:
    frames = sorted(json.loads(listing.read_text()).items())
    out.mkdir(parents=True)
    cv2.setNumThreads(1)
    engine = RunEngine()
    cameras = [Camera((f for f in frames[120 * n : 120 * (n + 1)]), out, f"camera{n}") for n in range(11)]
    with init_devices():
        table, light, focus = soft_signal_rw(float), soft_signal_rw(int), soft_signal_rw(int)

    @bpp.run_decorator()
    def grid() -> Iterator[Msg]:
        yield from bps.wait_for([lambda: asyncio.gather(*(camera.connect() for camera in cameras))])
        for rotation, steps, lamps in product(range(8), (-3, 0, 3), range(5)):
            yield from bps.mv(table, 45.0 * rotation, focus, steps, light, lamps)
            yield from bps.trigger_and_read([*cameras, table, light, focus])

    engine(grid())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
