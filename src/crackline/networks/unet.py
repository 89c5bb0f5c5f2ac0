"""The classic U-Net, whose decoder PSNet and its baselines share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from crackline.networks.layers import Activation, conv, expect_rarity, scaled

WIDTHS = (64, 128, 256, 512, 1024)


def two_convs(inputs: int, outputs: int, activation: Activation = nn.ReLU) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, activation=activation), conv(outputs, outputs, activation=activation))


class Descent(nn.ModuleList):
    """Stages with max pooling between them, giving each one's features."""

    def forward(self, features: Tensor) -> list[Tensor]:
        found: list[Tensor] = []
        for stage in self:
            found.append(stage(functional.max_pool2d(found[-1], 2) if found else features))
        return found


class UShape(nn.Module):
    """An encoder whose features have `channels`, and the way back up through them."""

    def __init__(
        self, classes: int, encoder: nn.Module, channels: Sequence[int], activation: Activation = nn.ReLU
    ) -> None:
        super().__init__()
        steps = list(pairwise(reversed(channels)))
        self.encoder = encoder
        self.ups = nn.ModuleList(nn.ConvTranspose2d(deep, shallow, 2, 2) for deep, shallow in steps)
        self.merges = nn.ModuleList(two_convs(2 * shallow, shallow, activation) for _, shallow in steps)
        self.head = expect_rarity(nn.Conv2d(channels[0], classes, 1))

    def forward(self, image: Tensor) -> Tensor:
        *skips, features = self.encoder(image)
        for up, merge, skip in zip(self.ups, self.merges, reversed(skips), strict=True):
            features = merge(torch.cat([up(features), skip], 1))
        logits: Tensor = self.head(features)
        return logits


def unet(classes: int, width: float = 1) -> nn.Module:
    channels = [scaled(each, width) for each in WIDTHS]
    return UShape(classes, Descent(two_convs(a, b) for a, b in pairwise([3, *channels])), channels)
