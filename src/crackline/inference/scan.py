"""Running a model over a whole source, at each of its scales."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np

from crackline.imagery.source import Source, shape_at
from crackline.inference.blocks import block_chances
from crackline.inference.card import Card
from crackline.inference.model import Model
from crackline.inference.sieve import sift
from crackline.results.arrays import Floats, Pixels
from crackline.results.cores import threads
from crackline.results.mask import Mask
from crackline.results.window import Window, grid

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
FAINTEST = 0.1  # of the chances kept from a coarse level
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class Findings:
    cracks: Mask
    areas: dict[str, Mask]


@dataclass(frozen=True)
class Block:
    window: Window
    coarse: dict[int, Pixels]  # what each coarser level saw here, with a margin of one of its pixels


def _above(chances: Floats, threshold: float, block: Window) -> Mask:
    levels = cv2.convertScaleAbs(chances, alpha=255)
    return Mask.of(cv2.threshold(levels, threshold * 255, 0, cv2.THRESH_TOZERO, levels)[1], block.top, block.left)


def line_chances(chances: Floats, card: Card) -> Floats:
    lines = card.channels("line")
    return np.asarray(chances[lines[0]] if len(lines) == 1 else chances[lines].sum(axis=0))


def _coarse_block(source: Source, model: Model, level: int, block: Window) -> list[Mask]:
    chances = block_chances(source, model, block, level)
    return [] if chances is None else [_above(line_chances(chances, model.card), FAINTEST, block)]


def _cores(coarse: Mask, level: int, block: Window) -> Pixels:
    """The middles of the cracks that are wide at a coarse level. Thinner ones are drawn better at full size."""
    wanted = Window(
        block.top // level - 2, block.left // level - 2, -(-block.bottom // level) + 2, -(-block.right // level) + 2
    )
    held = Window(
        *(
            min(max(each, 0), size - (end < 2))
            for end, (each, size) in enumerate(zip(wanted, coarse.shape * 2, strict=True))
        )
    )
    margins = (held.top - wanted.top, wanted.bottom - held.bottom, held.left - wanted.left, wanted.right - held.right)
    return cv2.erode(cv2.copyMakeBorder(coarse.dense(held), *margins, cv2.BORDER_REPLICATE), _CROSS)[1:-1, 1:-1]


def _fine_block(source: Source, model: Model, into: Floats | None, block: Block) -> list[Mask]:
    card, window = model.card, block.window
    chances = block_chances(source, model, window)
    if chances is None:
        return []
    for level, cores in block.coarse.items():
        left, top, width, height = cv2.boundingRect(cores[1:-1, 1:-1])
        if width:
            part = Window(top * level, left * level, (top + height) * level, (left + width) * level).grown(
                0, window.shape
            )
            around = cores[top : top + height + 2, left : left + width + 2] * np.float32(card.coarse_weight / 255)
            enlarged = cv2.resize(around, None, fx=level, fy=level)[level:, level:]
            fine = chances[card.channels("line")[0], *part.slices]
            np.maximum(fine, enlarged[: fine.shape[0], : fine.shape[1]], out=fine)
    if into is not None:
        into[:, *window.slices] = chances
    layers = (line_chances(chances, card), *(chances[channel] for channel in card.channels("area")))
    return [_above(each, card.threshold, window) for each in layers]


def find(source: Source, model: Model, mapper: Mapper | None = None, into: Floats | None = None) -> Findings:
    """`into`, classes x H x W, is filled with the chances behind the masks."""
    card, spread, coarse = model.card, mapper or threads().map, {}
    for level in card.scales[1:]:
        shape = shape_at(source.shape, level)
        parts = spread(partial(_coarse_block, source, model, level), grid(shape, card.tile))
        coarse[level] = Mask.join(shape, [mask for part in parts for mask in part])
    blocks = (
        Block(each, {level: _cores(mask, level, each) for level, mask in coarse.items()})
        for each in grid(source.shape, card.tile)
    )
    found = [each for each in spread(partial(_fine_block, source, model, into), blocks) if each]
    names = [name for name, kind in card.classes.items() if kind == "area"]
    cracks, *areas = (Mask.join(source.shape, [block[layer] for block in found]) for layer in range(len(names) + 1))
    return Findings(sift(cracks, coarse, card.sieve) if card.sieve else cracks, dict(zip(names, areas, strict=True)))


def with_chances(source: Source, model: Model) -> tuple[Findings, Floats]:
    chances = np.zeros((len(model.card.classes), *source.shape), np.float32)
    return find(source, model, into=chances), chances
