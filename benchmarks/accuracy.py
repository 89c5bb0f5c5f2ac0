"""Score a model on the sets of docs/accuracy.md.

    python benchmarks/accuracy.py DATA LARGE [MODEL]

DATA holds the sets, and LARGE the large photos with their masks.
"""

import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

import crackline
from crackline.datasets.reading import read_dataset
from crackline.evaluation import metrics, scoring
from crackline.inference.model import load

SPLITS = {
    "crack500": "test",
    "deepcrack": "test",
    "cfd": "test",
    "cracktree200": "test",
    "sdnet_walls": "test",
    "brickwork": "val",
}
SHOWN = ("line_f1", "line_precision", "line_recall", "f1", "false_length_per_mp", "false_alarms", "cracked_flagged")
ZOOM, ZOOMED_PICTURES = 6, 60


def show(name: str, scores: dict[str, float]) -> None:
    print(f"{name:22}", ", ".join(f"{key} {scores[key]:.3f}" for key in SHOWN if key in scores), flush=True)


def main(root: Path, large: Path, name: str = "default") -> None:
    model = load(name)
    sets = {name: read_dataset(root / name).only(split) for name, split in SPLITS.items()} | {
        "large": read_dataset(large)
    }
    for name, data in sets.items():
        show(name, scoring.pooled(scoring.score_all([data], scoring.from_model(model))))
    pairs = list(map(sets["large"].load, sets["large"].samples))
    found, true = (
        sum(len(work(pixels, target).cracks) for pixels, target in pairs)
        for work in (lambda pixels, _: crackline.detect(pixels, model=model), crackline.measure)
    )
    print(f"large: {found} cracks found, where the labels make {true}")
    data = sets["deepcrack"].thinned(ZOOMED_PICTURES)
    for zoom in (1, ZOOM):
        counts: Counter[str] = Counter()
        for pixels, target in map(data.load, data.samples):
            truth = cv2.resize(target * np.uint8(255), None, fx=zoom, fy=zoom) > 127
            counts.update(
                metrics.count(
                    crackline.segment(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC), model),
                    truth,
                )
            )
        show(f"{len(data.samples)} of deepcrack, x{zoom}", metrics.scores(counts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
