"""Time every feature beside the yardstick, in one run.

    python benchmarks/speed.py PHOTOS [--video FILE] [--only WORD ...]

PHOTOS is a folder with 16 MP JPEG photos, and perhaps larger ones. Needs the benchmark extra, Linux or macOS,
and an idle machine. The yardstick is segmentation-models-pytorch's Unet("mobilenet_v2"), bare, on 512 px tiles.
"""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import inputs
from PIL import Image

import crackline
from crackline.imagery.decoding import read_picture
from crackline.imagery.photo import open_photo
from crackline.results.cores import allowed_cores

EXPORT = """
import sys, torch, segmentation_models_pytorch as smp
network = smp.Unet("mobilenet_v2", encoder_weights=None).eval()
torch.onnx.export(network, (torch.zeros(1, 3, 512, 512),), sys.argv[1], input_names=["x"], dynamo=False)
"""
# A child inherits its parent's peak memory, so a small process in between starts each command.
METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Row:
    name: str
    seconds: float
    pixels: float = 0
    megabytes: float | None = None
    floor: float | None = None  # decoding and the bare network


def timed(work: Callable[[], object], repeats: int = 5) -> float:
    work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def process(*command: object) -> tuple[float, float]:
    seconds, peak = subprocess.check_output([sys.executable, "-c", METER, sys.executable, *map(str, command)]).split()
    return float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


class Bench:
    def __init__(self, photos: Path, scratch: Path, video: Path | None) -> None:
        import numpy as np
        import onnxruntime

        from crackline.inference.model import load

        self.scratch, self.video, self.runs = scratch, video, itertools.count()
        sizes = {path: Image.open(path).width * Image.open(path).height for path in sorted(photos.glob("*.jpg"))}
        self.largest = max(sizes.items(), key=lambda each: each[1])
        self.paths = [path for path, size in sizes.items() if 15e6 < size < 17e6]
        self.arrays, self.pixels = [read_picture(path)[0] for path in self.paths], sizes[self.paths[0]]
        subprocess.run([sys.executable, "-W", "ignore", "-c", EXPORT, scratch / "yardstick.onnx"], check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = allowed_cores()
        session, tile = (
            onnxruntime.InferenceSession(scratch / "yardstick.onnx", options),
            np.zeros((1, 3, 512, 512), np.float32),
        )
        self.yardstick = timed(lambda: session.run(None, {"x": tile}), 25) / 512**2
        self.network = timed(partial(load().run, np.zeros((1024, 1024, 3), np.uint8))) / 1024**2 / allowed_cores()
        self.decoding = timed(partial(open_photo, self.paths[0])) / self.pixels

    def command(self, name: str, *arguments: object, pixels: float = 0, repeats: int = 1, fresh: bool = True) -> Row:
        results = []
        for _ in range(repeats):
            self.out = self.scratch / f"out{next(self.runs)}" if fresh else self.out
            results.append(process("-m", "crackline", *(self.out if each == "OUT" else each for each in arguments)))
        seconds, megabytes = sorted(results)[repeats // 2]
        return Row(name, seconds, pixels, megabytes, pixels * (self.network + self.decoding / allowed_cores()) or None)

    def startup(self) -> Iterator[Row]:
        yield Row(
            "importing Typer and Rich's help",
            statistics.median(process("-c", "import typer, typer.rich_utils")[0] for _ in range(5)),
        )
        yield self.command("`crackline --help`", "--help", repeats=5)

    def segment(self) -> Iterator[Row]:
        each = timed(lambda: [crackline.segment(array) for array in self.arrays]) / len(self.arrays)
        yield Row("`segment`, 16 MP array", each, self.pixels, floor=self.pixels * self.network)
        frame = self.arrays[0][1500:2220, 1000:2280].copy()
        yield Row(
            "`segment`, 720p array",
            timed(partial(crackline.segment, frame), 15),
            720 * 1280,
            floor=720 * 1280 * self.network,
        )
        for model in ("ma-xnet", "psnet"):
            yield Row(
                f"`segment`, 720p array, `{model}`", timed(partial(crackline.segment, frame, model), 1), 720 * 1280
            )

    def measure(self) -> Iterator[Row]:
        pairs = [(array, crackline.segment(array)) for array in self.arrays]
        yield Row(
            "`measure`, 16 MP array", timed(lambda: [crackline.measure(*pair, 0.2) for pair in pairs]) / len(pairs)
        )
        for side in (1000, 2000, 4000):
            picture, mask = inputs.alligator(side)
            metres = crackline.measure(picture, mask, 1).length_mm / 1000
            yield Row(
                f"`measure`, {side**2 // 10**6} MP of alligator, {metres:.0f},000 px long",
                timed(partial(crackline.measure, picture, mask, 1), 1),
            )

    def detect(self) -> Iterator[Row]:
        detect = ("--out", "OUT", "--mm-per-px", 0.2)
        yield self.command("`detect`, one 16 MP photo", "detect", self.paths[0], *detect, pixels=self.pixels, repeats=3)
        yield self.command(
            f"`detect`, one {self.largest[1] / 1e6:.0f} MP photo",
            "detect",
            self.largest[0],
            *detect,
            pixels=self.largest[1],
        )
        yield self.command(
            "`detect`, 12 photos of 16 MP",
            "detect",
            inputs.copies(self.paths, self.scratch / "large", 12),
            *detect,
            pixels=12 * self.pixels,
        )
        for kind in ("html", "pdf", "xlsx", "dxf"):
            yield self.command(f"`report --format {kind}` of those", "report", "OUT", "--format", kind, fresh=False)

    def small(self) -> Iterator[Row]:
        for count in (1000, 10_000):
            folder = inputs.small_photos(self.scratch / f"small{count}", count)
            yield self.command(
                f"`detect`, {count:,} photos of 256 px", "detect", folder, "--out", "OUT", pixels=count * 256**2
            )
            shutil.rmtree(self.out)

    def orthophoto(self) -> Iterator[Row]:
        for side in (10_000, 31_623):
            path = inputs.orthophoto(self.arrays, self.scratch / "ortho.tif", side)
            yield self.command(
                f"`detect`, orthophoto of {side**2 / 1e6:,.0f} MP", "detect", path, "--out", "OUT", pixels=side**2
            )

    def film(self) -> Iterator[Row]:
        if self.video:
            seconds, pixels = inputs.video_size(self.video)
            yield self.command(
                f"`detect`, video of {seconds:.1f} s", "detect", self.video, "--out", "OUT", pixels=pixels
            )

    def review(self) -> Iterator[Row]:
        from crackline.review.actions import Action
        from crackline.review.workspace import Workspace

        workspace = Workspace(self.scratch / "review")
        name = workspace.add("a.jpg", self.largest[0].read_bytes())
        view = workspace.view(name)
        for kind, details in {
            "accept": {"id": 1},
            "draw": {"points": ((500.0, 500.0), (1500.0, 900.0))},
            "finish": {},
        }.items():
            yield Row(
                f"review, `{kind}` on the largest photo",
                timed(lambda k=kind, d=details: view.update(workspace.apply(Action(name, view["revision"], k, **d)))),
            )

    def learning(self) -> Iterator[Row]:
        from crackline.results.files import read_json

        data = inputs.labelled(self.scratch / "set")
        yield self.command("`audit`, 300 pictures of 320 px", "audit", data, "--sheet", self.scratch / "sheet.jpg")
        yield self.command("`evaluate` on those", "evaluate", data, "--split", "all", pixels=300 * 320**2)
        row = self.command("", "train", data, "--out", "OUT", "--epochs", 8)
        summary = read_json(self.out / "summary.json")
        name = f"`train`, one step of 16 crops, {summary['waited'] / summary['seconds']:.0%} of it waiting for data"
        yield Row(name, summary["seconds"] / summary["step"], megabytes=row.megabytes)


def main() -> None:
    parts = ("startup", "segment", "measure", "detect", "review", "film", "learning", "small", "orthophoto")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--video", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.photos, Path(scratch), args.video)
        print(
            f"The yardstick takes {bench.yardstick * 512**2 * 1000:.1f} ms a tile on {allowed_cores()} of"
            f" {os.cpu_count()} cores.\n"
        )
        print("| | Seconds | Floor | Times the yardstick | Peak MB |\n|---|---|---|---|---|")
        for row in (row for part in args.only for row in getattr(bench, part)()):
            ratio = f"{row.pixels * bench.yardstick / row.seconds:.1f}" if row.pixels else ""
            print(
                f"| {row.name} | {row.seconds:.3g} | {f'{row.floor:.3g}' if row.floor else ''} | {ratio} |"
                f" {f'{row.megabytes:.0f}' if row.megabytes else ''} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
