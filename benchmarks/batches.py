"""256x256 training batches, against ImageFolder on the full frames: `python -m benchmarks.batches [STORE]`.

Without a store it shoots one full grid on the simulator, which needs 1.5 GB in TMPDIR.
"""

import os
import pickle
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import torch
from torch.utils.data import DataLoader, Dataset
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from analysis.dataset import ImageDataset
from turnrig import capture, open_store

ROUNDS = 3
BATCH = 64


def epoch(dataset: Dataset, workers: int) -> tuple[float, float]:
    """Images a second, and milliseconds of CPU an image, over one shuffled epoch with the start of its workers."""
    loader = DataLoader(dataset, BATCH, shuffle=True, num_workers=workers, generator=torch.Generator().manual_seed(0))
    began, used, count = time.perf_counter(), sum(os.times()[:4]), 0
    for images, _ in loader:
        assert images.shape[1:] == (3, 256, 256) and images.dtype == torch.uint8 and images.is_contiguous()
        count += len(images)
    return count / (time.perf_counter() - began), 1000 * (sum(os.times()[:4]) - used) / count


def compare(root: Path) -> None:
    ours = ImageDataset(open_store(root).query(collection="main"))
    # Cutting before scaling is the cheaper order, and shows about what a crop shows.
    theirs = ImageFolder(root / "images", v2.Compose([v2.CenterCrop(512), v2.Resize(256), v2.PILToTensor()]))
    assert len(ours) == len(theirs)
    for path in root.glob("*/*/*/*/*.*"):  # both read from the page cache
        path.read_bytes()
    print(f"{len(ours):,} images, in {len(pickle.dumps(ours)):,} bytes of index")
    for workers in (0, 2):
        rounds = [(*epoch(ours, workers), *epoch(theirs, workers)) for _ in range(ROUNDS)]
        fast, cheap, slow, dear = map(median, zip(*rounds, strict=True))
        each = ", ".join(f"{mine / other:.1f}" for mine, _, other, _ in rounds)
        print(
            f"{workers} workers: ImageDataset {fast:.0f}/s ({cheap:.2f} ms of CPU), ImageFolder {slow:.0f}/s "
            f"({dear:.2f} ms): {fast / slow:.1f}x. By round: {each}"
        )


def main(store: str | None = None) -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        if store is None:
            capture("sim", folder, category="car", instance=1, background=7, plan="paper")
        compare(Path(store or folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
