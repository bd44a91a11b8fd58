"""`verify` and `import --in-place` against parallel sha256sum: `python -m benchmarks.hashing DIR [GRIDS]`.

DIR gets GRIDS x 1320 PNG files of 1 MB, like a 960x720 photograph's, under iLab's names. They are read from the page
cache, where a disk's speed hides none of the software's cost.
"""

import os
import shutil
import sys
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.commands import cost, turnrig
from ingest.encoding import encode_png
from ingest.names import Cell, GridKey

REPEATS = 3


def main(folder: Path, grids: int = 4) -> None:
    source, store = folder / "source", folder / "store"
    if not source.exists():
        data = encode_png(np.random.default_rng(0).integers(0, 7, (720, 960, 3), np.uint8))
        for grid, *cell in product(range(grids), range(11), range(8), range(5), range(3)):
            path = source / GridKey("main", "car", 1, grid).path(Cell(*cell), "png")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        os.sync()
    sizes = [path.stat().st_size for path in source.rglob("*.png")]
    print(f"{len(sizes):,} files, {sum(sizes) / 1e9:.1f} GB")
    rounds = []
    for _ in range(REPEATS):
        shutil.rmtree(store, ignore_errors=True)
        script = f'find "$0" -type f -print0 | xargs -0 -n 256 -P {os.cpu_count()} '
        rounds.append(
            (
                cost("sh", "-c", script + "sha256sum", source),
                cost("sh", "-c", script + "openssl sha256", source),
                turnrig("import", source, "--store", store, "--in-place"),
                turnrig("verify", "--store", store),
                turnrig("verify", "--store", store, "--quick"),
                turnrig("import", source, "--store", store, "--in-place"),
            )
        )
    best = [min(costs) for costs in zip(*rounds, strict=True)]
    for name, taken in zip(
        ("sha256sum", "openssl", "import", "verify", "verify --quick", "import again"), best, strict=True
    ):
        print(f"{name}: {taken}, {taken.wall_s / best[0].wall_s:.2f}x")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
