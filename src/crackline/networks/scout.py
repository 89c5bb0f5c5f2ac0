"""The default network. A cheap scout looks at everything, and outlines are drawn only where it suspects something."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from crackline.networks.layers import conv, enlarge, expect_rarity, scaled
from crackline.networks.swift import STRIDE, Residual, Stem, vary_padding
from crackline.results.mask import CELL

SUSPECT = -3.0  # the scout's logit from which a cell is outlined
SOUND = -16.0  # the logit of every pixel in the other cells
FINE_HALO, CONTEXT_HALO = 2, 1  # what `_outline` uses up, at strides 4 and 8


def _around(features: Tensor, cells: Tensor, side: int, halo: int) -> Tensor:
    """Each cell's square of features, repeating the last where the picture ends."""
    _, channels, height, width = features.shape
    picture, row, column = cells[:, :, None].unbind(1)
    steps = torch.arange(-halo, side + halo, device=cells.device)
    rows = (row * side + steps).clamp(min=0).clamp(max=height - 1) + picture * height
    columns = (column * side + steps).clamp(min=0).clamp(max=width - 1)
    places = rows[:, :, None] * width + columns[:, None]
    return functional.embedding(places, features.permute(0, 2, 3, 1).reshape(-1, channels)).permute(0, 3, 1, 2)


def _spread(outlined: Tensor, suspected: Tensor) -> Tensor:
    """Whole pictures, from the suspected cells' logits in reading order."""
    count, rows, columns = suspected.shape
    classes = outlined.shape[1]
    lines = functional.pad(outlined.reshape(-1, classes * CELL * CELL), (0, 0, 1, 0), value=SOUND).reshape(-1, CELL)
    slots = (suspected.flatten().cumsum(0) * suspected.flatten()).reshape(count, 1, rows, 1, columns)
    within = torch.arange(classes * CELL, device=slots.device).reshape(classes, 1, CELL, 1)
    whole = functional.embedding(slots * (classes * CELL) + within, lines)
    return whole.reshape(count, classes, rows * CELL, columns * CELL)


class Scout(nn.Module):
    """Strides 8 to 32 cover the whole picture. Stride 4, which costs the most, covers only the suspected cells."""

    def __init__(self, classes: int = 1, width: float = 1) -> None:
        super().__init__()
        a, b, c, d = (scaled(channels, width) for channels in (32, 48, 64, 96))
        self.skipping = True  # a graph of fixed shape cannot
        self.stem = nn.Sequential(Stem(a), nn.BatchNorm2d(a), nn.ReLU())
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(conv(a, b, stride=2), conv(b, b)),
                nn.Sequential(conv(b, c, stride=2), Residual(c)),
                nn.Sequential(conv(c, d, stride=2), Residual(d), Residual(d)),
            ]
        )
        self.decoder = nn.ModuleList(
            conv(deep, shallow, activation=nn.Identity) for deep, shallow in pairwise((d, c, b))
        )
        self.suspicion = nn.Conv2d(b, 1, 1)
        self.context = conv(b, a, kernel=1, activation=nn.Identity)
        self.fine = conv(a, a, kernel=1, activation=nn.Identity)
        self.mix = conv(a, a, padded=False)
        self.head = expect_rarity(nn.Conv2d(a, classes * STRIDE**2, 3))

    def _outline(self, fine: Tensor, context: Tensor) -> Tensor:
        features = functional.relu(self.fine(fine) + enlarge(self.context(context), 2))
        return functional.pixel_shuffle(self.head(self.mix(features)), STRIDE)

    def forward(self, image: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        """The logits; in training, of every cell and with the scout's beside them."""
        vary_padding(self.training, self.encoder, self.decoder)
        levels = [self.stem(image)]
        for stage in self.encoder:
            levels.append(stage(levels[-1]))
        fine, *skips, context = levels
        for stage, skip in zip(self.decoder, reversed(skips), strict=True):
            context = functional.relu(skip + enlarge(stage(context), 2))
        fine_side, context_side = CELL // STRIDE, CELL // STRIDE // 2
        suspicion = functional.max_pool2d(self.suspicion(context), context_side)[:, 0]
        if self.training or not self.skipping:
            logits = self._outline(
                functional.pad(fine, (FINE_HALO,) * 4, "replicate"),
                functional.pad(context, (CONTEXT_HALO,) * 4, "replicate"),
            )
            return (logits, suspicion) if self.training else logits
        # The likeliest cell is always taken, as not every runtime convolves an empty batch.
        suspected = suspicion >= suspicion.max().clamp(max=SUSPECT)
        cells = suspected.nonzero()
        outlined = self._outline(
            _around(fine, cells, fine_side, FINE_HALO), _around(context, cells, context_side, CONTEXT_HALO)
        )
        return _spread(outlined, suspected.long())
