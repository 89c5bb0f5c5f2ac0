"""MA-Xnet's position and channel attention. With one group and no pooling they are DANet's."""

import torch
from torch import Tensor, nn
from torch.nn import functional

GROUPS = 4
POOLING = 16


def _grouped(features: Tensor, groups: int) -> Tensor:
    """N x C x H x W to N x K x C/K x HW."""
    return features.reshape(features.shape[0], groups, features.shape[1] // groups, -1)


class PositionAttention(nn.Module):
    """Equations 5 to 7."""

    def __init__(self, channels: int, groups: int = GROUPS, pooling: int = POOLING) -> None:
        super().__init__()
        self.groups, self.pooling = groups, pooling
        self.v, self.q = nn.Conv2d(channels, channels, 1), nn.Conv2d(channels, channels, 1)
        self.alpha = nn.Parameter(torch.zeros(1))

    def forward(self, a: Tensor) -> Tensor:
        m = _grouped(self.v(functional.avg_pool2d(a, self.pooling)), self.groups)  # averaging commutes with V
        z = _grouped(self.q(a), self.groups)
        s = (z.transpose(2, 3) @ m).softmax(3)
        return self.alpha.to(a.dtype) * (m @ s.transpose(2, 3)).reshape(a.shape) + a


class ChannelAttention(nn.Module):
    """Equations 8 to 10."""

    def __init__(self, groups: int = GROUPS, pooling: int = POOLING) -> None:
        super().__init__()
        self.groups, self.pooling = groups, pooling
        self.beta = nn.Parameter(torch.zeros(1))

    def forward(self, a: Tensor) -> Tensor:
        e = _grouped(functional.avg_pool2d(a, self.pooling), self.groups)
        x = (e @ e.transpose(2, 3)).softmax(3)
        return self.beta.to(a.dtype) * (x @ _grouped(a, self.groups)).reshape(a.shape) + a
