"""Check widths against rendered strokes, a real gauge card and DeepCrack's tight labels.

    python benchmarks/widths.py PHOTOS DEEPCRACK

PHOTOS holds 10_escala.JPG and gauge.csv.
"""

import sys
from pathlib import Path

import numpy as np

import crackline
from crackline.datasets.reading import read_dataset

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from drawing import covers, gauge_widths, random_stroke

STROKES = 200
CAMERAS = {
    "sharp": {"blur": (0.5, 1.0), "contrast": (0.6, 0.95)},
    "blurred or faint": {"blur": (0.5, 2.5), "contrast": (0.25, 0.9)},
    "under 2 px": {"blur": (0.5, 2.0), "contrast": (0.5, 0.9), "widths": (0.5, 2)},
}


def strokes() -> None:
    for name, camera in CAMERAS.items():
        rows = []
        for picture, mask, length, width in (random_stroke(seed, **camera) for seed in range(1000, 1000 + STROKES)):
            crack = max(crackline.measure(picture, mask).cracks, key=lambda each: each.length_px)
            close = crack.width_resolved and abs(crack.mean_width_px - width) <= max(0.35, 0.05 * width)
            narrow = crack.width_resolved and crack.mean_width_uncertainty_px <= max(0.6, 0.1 * width)
            rows.append(
                (abs(crack.length_px / length - 1) <= 0.02, crack.width_resolved, close, covers(crack, width), narrow)
            )
        names = ("length within 2%", "resolved", "width within 5% or 0.35 px", "covered", "uncertainty narrow")
        print(name, {key: f"{share:.1%}" for key, share in zip(names, np.mean(rows, axis=0), strict=True)})


def labels(folder: Path) -> None:
    """Each picture's length-weighted mean width against its label's area over the same length."""
    data, pairs = read_dataset(folder).only("test"), {"label": [], "model": []}
    for pixels, target in map(data.load, data.samples):
        labelled = crackline.measure(pixels, target)
        for name, found in (("label", labelled), ("model", crackline.detect(pixels))):
            branches = [branch for crack in found.cracks for branch in crack.branches if branch.width_resolved]
            lengths = [branch.length_px for branch in branches]
            if labelled.cracks and sum(lengths) > found.length_px / 2:
                pairs[name].append(
                    (
                        np.count_nonzero(target) / labelled.length_px,
                        np.average([each.mean_width_px for each in branches], weights=lengths),
                    )
                )
    for name, rows in pairs.items():
        label, ours = np.transpose(rows)
        print(
            f"DeepCrack with the {name}'s mask: {len(rows)} pictures resolved, correlation"
            f" {np.corrcoef(label, ours)[0, 1]:.2f}, median ratio {np.median(ours / label):.2f}"
        )


if __name__ == "__main__":
    strokes()
    printed, measured = gauge_widths(Path(sys.argv[1]))
    print("gauge card: slope {:.3f}, offset {:.2f} mm".format(*np.polyfit(printed, measured, 1)), np.round(measured, 2))
    labels(Path(sys.argv[2]))
