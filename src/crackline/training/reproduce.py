"""Running a paper's tables."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crackline.datasets.samples import Dataset
from crackline.datasets.sheet import labelled_tile, write_sheet
from crackline.evaluation import scoring
from crackline.inference.model import load
from crackline.networks.catalogue import create
from crackline.outputs.charts import line_chart
from crackline.results import files
from crackline.results.errors import InputError, SettingsError
from crackline.results.settings import unknown
from crackline.training.loop import Progress, start_accelerator
from crackline.training.papers import PAPERS, Table, Variant
from crackline.training.run import train
from crackline.training.settings import Settings

SEEDS = (0, 1, 2)
SLIM_CROP, SLIM_TEST_PICTURES = 96, 60
OVERHEAD = 1.4  # reading, validating and scoring, beside the bare steps


@dataclass(frozen=True)
class Trial:
    data: Dataset
    variant: Variant
    seed: int = 0

    @property
    def name(self) -> str:
        changes = "-".join(f"{key}-{value}" for key, value in (self.variant.changes or {}).items())
        return f"{self.data.name}/{changes or 'full'}-seed-{self.seed}"


def _seconds_a_step(settings: Settings) -> float:
    accelerator = start_accelerator(settings)
    network = create(settings.arch, 1, settings.options).to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    batch = 2 if settings.crop > SLIM_CROP else settings.batch
    pixels = torch.zeros(batch, settings.crop, settings.crop, 3, device=accelerator.device).permute(0, 3, 1, 2)
    for _ in range(2):  # the first pass warms up
        began = time.perf_counter()
        with accelerator.autocast():
            loss = network(pixels).float().mean()
        loss.backward()
        loss.item()
    return (time.perf_counter() - began) * settings.batch / batch * OVERHEAD


class Reproduction:
    def __init__(self, paper: str, sets: Sequence[Dataset], out: Path, minutes: float | None) -> None:
        if paper not in PAPERS:
            raise SettingsError(unknown("paper", paper, PAPERS))
        for data in sets:
            if not data.only("test").samples:
                raise InputError(f"{data.root} has no test split")
        self.name, self.paper, self.sets, self.out, self.slim = paper, PAPERS[paper], sets, out, minutes is not None
        every = (
            Trial(data, variant)
            for table in self.paper.tables
            for data in self._sets_of(table)
            for variant in table.variants
            if variant.changes is not None
        )
        self.seeded = [Trial(sets[0], Variant("full"), seed) for seed in SEEDS]
        self.trials = list({trial.name: trial for trial in (*self.seeded, *every)}.values())
        self.steps: int | None = None
        asked = {"paper": paper, "sets": [data.name for data in sets], "minutes": minutes}
        if (out / "plan.json").exists():
            plan = files.read_json(out / "plan.json")
            if plan["asked"] != asked:
                raise SettingsError(
                    f"{out} holds a reproduction with other data or another budget; choose another folder"
                )
        else:
            timed = {
                arch: _seconds_a_step(each)
                for arch, each in {each.arch: each for each in map(self._settings, self.trials[::-1])}.items()
            }
            seconds = {trial.name: timed[self._settings(trial).arch] for trial in self.trials}
            plan = {
                "asked": asked,
                "seconds_a_step": seconds,
                "steps": minutes and max(2, round(minutes * 60 / sum(seconds.values()))),
            }
            files.write_json(out / "plan.json", plan)
        self.steps, self._seconds = plan["steps"], plan["seconds_a_step"]

    def _sets_of(self, table: Table) -> Sequence[Dataset]:
        return self.sets if table.on_every_set else self.sets[:1]

    def _settings(self, trial: Trial) -> Settings:
        settings = replace(self.paper.settings(trial.variant), seed=trial.seed)
        if not self.slim:
            return settings
        # A short run has no time to settle at a constant rate, nor for its chances to rise past a half.
        return replace(
            settings,
            options=settings.options | {"width": self.paper.slim_width},
            crop=SLIM_CROP,
            epochs=None,
            steps=self.steps or 1,
            learning_rate=max(0.005, settings.learning_rate),
            schedule="decay",
            threshold=None,
            validations=4,
            validation_pictures=8,
        )

    def _steps(self, trial: Trial) -> float:
        protocol = self.paper.protocol
        return self.steps or (protocol.epochs or 0) * len(trial.data.only("train").samples) / protocol.batch

    def _scores_file(self, trial: Trial) -> Path:
        return self.out / "runs" / trial.name / "test.json"

    def forecast(self) -> str:
        left = [trial for trial in self.trials if not self._scores_file(trial).exists()]
        hours = sum(self._steps(trial) * self._seconds[trial.name] for trial in left) / 3600
        advice = "" if self.slim else " --minutes scales it down."
        duration = f"{hours:.1f} hours" if hours > 1.5 else f"{hours * 60:.0f} minutes"
        return f"{len(left)} of {len(self.trials)} runs are left, which will take about {duration} here.{advice}"

    def _score(self, trial: Trial, history: list[dict[str, float]]) -> dict[str, Any]:
        model, side = load(self.out / "runs" / trial.name), self._settings(trial).crop
        test = trial.data.only("test").thinned(SLIM_TEST_PICTURES if self.slim else 10**9)
        times = []
        for _ in range(5):
            began = time.perf_counter()
            model.run(np.zeros((side, side, 3), np.uint8))
            times.append(time.perf_counter() - began)
        scores = scoring.pooled(scoring.score_all([test], scoring.from_model(model)))
        return scores | {"parameters": model.card.parameters, "ms": float(np.median(times)) * 1000, "history": history}

    def run(self, show: Callable[[float, str], None]) -> Path:
        def report(number: int, now: Progress) -> None:
            show((number + now.done) / len(self.trials), self.trials[number].name)

        for number, trial in enumerate(self.trials):
            if not self._scores_file(trial).exists():
                summary = train(
                    [trial.data], self.out / "runs" / trial.name, self._settings(trial), partial(report, number)
                )
                files.write_json(self._scores_file(trial), self._score(trial, summary["history"]))
        self._draw()
        files.write(self.out / "tables.md", "\n".join(self._tables()) + "\n")
        return self.out / "tables.md"

    def _result(self, trial: Trial) -> dict[str, Any]:
        return dict(files.read_json(self._scores_file(trial)))

    def _row(self, data: Dataset, variant: Variant) -> Iterator[str]:
        paper, printed = self.paper, variant.printed
        if paper.sets_printed:
            known = re.sub(r"[^a-z0-9]", "", data.name.lower())
            printed = (printed[paper.sets_printed.index(known)],) if known in paper.sets_printed else ()
        yield variant.label
        yield from map(str, printed or "-" * len(paper.printed_columns))
        result = None if variant.changes is None else self._result(Trial(data, variant))
        for column in paper.our_columns:
            yield (
                "not run"
                if result is None
                else format(result.get(column, 0), {"parameters": ",", "ms": ".1f"}.get(column, ".3f"))
            )

    def _tables(self) -> Iterator[str]:
        paper, settings = self.paper, self._settings(self.trials[0])
        yield f"# {self.name}\n"
        if self.slim:
            yield (
                f"**Scaled down, not the paper's size:** width {paper.slim_width}, {self.steps} steps of"
                f" {settings.batch} crops of {SLIM_CROP} px at a decaying"
                f" rate of {settings.learning_rate}, the threshold chosen on validation data, and at most"
                f" {SLIM_TEST_PICTURES} test pictures a set.\n"
            )
        else:
            yield (
                f"At the paper's size: {settings.epochs:g} epochs in batches of {settings.batch} crops of"
                f" {settings.crop} px.\n"
            )
        spread = ", ".join(f"{self._result(trial).get('f1', 0):.3f}" for trial in self.seeded)
        yield (
            f"The full model's `f1` on {self.sets[0].name} with three seeds: {spread}. A smaller difference than"
            " these show means nothing. `ms` is one crop on one core."
        )
        for table in paper.tables:
            for data in self._sets_of(table):
                heading = ["", *(f"paper's {each}" for each in paper.printed_columns), *paper.our_columns]
                yield f"\n## {table.title}, on {data.name}\n"
                for cells in (
                    heading,
                    ["---"] * len(heading),
                    *(self._row(data, variant) for variant in table.variants),
                ):
                    yield f"| {' | '.join(cells)} |"

    def _draw(self) -> None:
        data = self.sets[0]
        compared = [Trial(data, variant) for variant in self.paper.tables[0].variants if variant.changes is not None]
        for key, title in (("loss", "Training loss"), ("pixel_accuracy", "Validation pixel accuracy")):
            curves = {
                trial.variant.label: [(row["step"], row[key]) for row in self._result(trial)["history"] if key in row]
                for trial in compared
            }
            files.write(self.out / f"{key}.svg", line_chart(title, "step", curves))
        tiles = []
        for sample in data.only("test").thinned(6).samples:
            pixels, target = data.load(sample)
            tiles += [labelled_tile(pixels, None, sample.picture.name), labelled_tile(pixels, target, "label")]
            for trial in compared:
                found = scoring.from_model(load(self.out / "runs" / trial.name))(sample, pixels)[0]
                tiles.append(labelled_tile(pixels, found.view(np.uint8), trial.variant.label))
        write_sheet(self.out / "masks.jpg", tiles, 2 + len(compared))
