"""Running a model over a whole source, at each of its scales."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np

from crackline.imagery.source import Source
from crackline.inference.blocks import block_chances
from crackline.inference.card import Card
from crackline.inference.model import Model
from crackline.results.arrays import Floats
from crackline.results.cores import threads
from crackline.results.mask import Mask
from crackline.results.window import Window, grid

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Findings:
    cracks: Mask
    areas: dict[str, Mask]


def _above(chances: Floats, threshold: float, block: Window) -> Mask:
    levels = cv2.convertScaleAbs(chances, alpha=255)
    return Mask.of(cv2.threshold(levels, threshold * 255, 0, cv2.THRESH_TOZERO, levels)[1], block.top, block.left)


def line_chances(chances: Floats, card: Card) -> Floats:
    lines = card.channels("line")
    return np.asarray(chances[lines[0]] if len(lines) == 1 else chances[lines].sum(axis=0))


def _find(source: Source, model: Model, block: Window) -> list[Mask]:
    card = model.card
    chances = block_chances(source, model, block)
    if chances is None:
        return []
    return [
        _above(each, card.threshold, block)
        for each in (line_chances(chances, card), *(chances[c] for c in card.channels("area")))
    ]


def find(source: Source, model: Model, mapper: Mapper | None = None) -> Findings:
    blocks = [
        each
        for each in (mapper or threads().map)(partial(_find, source, model), grid(source.shape, model.card.tile))
        if each
    ]
    names = [name for name, kind in model.card.classes.items() if kind == "area"]
    cracks, *areas = (Mask.join(source.shape, [block[layer] for block in blocks]) for layer in range(len(names) + 1))
    return Findings(cracks, dict(zip(names, areas, strict=True)))


def chances_of(source: Source, model: Model) -> Floats:
    whole = np.zeros((len(model.card.classes), *source.shape), np.float32)

    def fill(block: Window) -> None:
        if (chances := block_chances(source, model, block)) is not None:
            whole[:, *block.slices] = chances

    list(threads().map(fill, grid(source.shape, model.card.tile)))
    return whole


def cracks_in(chances: Floats, card: Card) -> Mask:
    return _above(chances, card.threshold, Window(0, 0, 0, 0))
