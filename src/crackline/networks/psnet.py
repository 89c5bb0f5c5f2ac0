"""PSNet (doi 10.3390/app13179875)."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from crackline.networks.layers import Activation, conv, scaled
from crackline.networks.unet import WIDTHS, Descent, UShape

ActivationName = Literal["swish", "relu", "prelu", "tanh", "sigmoid"]
Attention = Literal["both-gated", "channel-gated", "spatial-gated", "channel", "spatial"]
ACTIVATIONS: dict[str, Activation] = {
    "swish": nn.SiLU,
    "relu": nn.ReLU,
    "prelu": nn.PReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
}
PARALLEL_FILTERS = 64


def _resized(features: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(features, like.shape[2:], mode="nearest")


class ParallelConvolution(nn.Module):
    """Section 2.3. Block n has n branches: one keeps the full resolution, and each other halves the one above."""

    def __init__(self, inputs: int, filters: int, blocks: int, activation: Activation) -> None:
        super().__init__()
        self.first = conv(inputs, filters, activation=activation)
        self.blocks = nn.ModuleList(
            nn.ModuleList(
                conv(filters, filters, stride=2 if branch else 1, activation=activation) for branch in range(count)
            )
            for count in range(2, blocks + 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        levels = [self.first(features)]
        for block in self.blocks:
            fresh = [branch(source) for branch, source in zip(block.children(), [levels[0], *levels], strict=True)]
            for level in range(1, len(levels)):  # fusing: each resolution keeps what it had and tells the one above
                fresh[level] = fresh[level] + levels[level]
                fresh[level - 1] = fresh[level - 1] + _resized(levels[level], fresh[level - 1])
            levels = fresh
        total: Tensor = levels.pop()
        for finer in reversed(levels):
            total = finer + _resized(total, finer)
        return total


class GateConvolution(nn.Module):
    """Equations 3 and 4: (X * W + b) tanh(X * V). Without the gate it is the ordinary attention of Table 5."""

    def __init__(self, channels: int, kernel: int, gated: bool = True) -> None:
        super().__init__()
        self.w = nn.Conv2d(channels, channels, kernel, padding=kernel // 2)
        self.v = nn.Conv2d(channels, channels, kernel, padding=kernel // 2, bias=False) if gated else None
        # The block has no residual path, so its gates start open.
        assert self.w.bias is not None
        nn.init.normal_(self.w.weight, 0, 0.01)
        nn.init.constant_(self.w.bias, 0.5)
        if self.v:
            nn.init.uniform_(self.v.weight, 0, 2 / (channels * kernel**2))

    def forward(self, x: Tensor) -> Tensor:
        filtered: Tensor = self.w(x)
        return filtered * torch.tanh(self.v(x)) if self.v else filtered.sigmoid()


class SelfGatedAttention(nn.Module):
    """Equations 1 and 2, summed. Each unit has one filter for the average and one for the maximum."""

    def __init__(self, channels: int, attention: Attention = "both-gated") -> None:
        super().__init__()
        gated = attention.endswith("gated")
        self.channel = nn.ModuleList(
            GateConvolution(channels, 1, gated) for _ in range(2) if "spatial" not in attention
        )
        self.spatial = nn.ModuleList(GateConvolution(1, 3, gated) for _ in range(2) if "channel" not in attention)

    def forward(self, f: Tensor) -> Tensor:
        weights = [
            unit[0](f.mean(axes, keepdim=True)) + unit[1](f.amax(axes, keepdim=True))
            for unit, axes in ((self.channel, (2, 3)), (self.spatial, (1,)))
            if unit
        ]
        return f * sum(weights)


def psnet(
    classes: int,
    width: float = 1,
    activation: ActivationName = "swish",
    blocks: Literal[2, 3, 4, 5] = 4,
    attention: Attention = "both-gated",
) -> nn.Module:
    make, filters = ACTIVATIONS[activation], scaled(PARALLEL_FILTERS, width)
    channels = [scaled(each, width) for each in WIDTHS]
    encoder = Descent(
        nn.Sequential(
            conv(inputs, outputs, activation=make),
            ParallelConvolution(outputs, filters, blocks, make),
            conv(filters, outputs, activation=make),
            SelfGatedAttention(outputs, attention),
        )
        for inputs, outputs in pairwise([3, *channels[:-1]])
    )
    encoder.append(conv(channels[-2], channels[-1], activation=make))
    return UShape(classes, encoder, channels, make)
