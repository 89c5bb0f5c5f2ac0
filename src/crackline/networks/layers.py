"""Building blocks that the architectures share."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

Activation = Callable[[], nn.Module]


def conv(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, activation: Activation = nn.ReLU, groups: int = 1
) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), activation())


def deconv(inputs: int, outputs: int, activation: Activation = nn.ReLU) -> nn.Sequential:
    """A 3 x 3 transposed convolution that doubles the resolution."""
    layer = nn.ConvTranspose2d(inputs, outputs, 3, 2, 1, output_padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), activation())


def enlarge(features: Tensor, factor: int, mode: str = "nearest") -> Tensor:
    return functional.interpolate(features, scale_factor=float(factor), mode=mode)


def scaled(channels: int, width: float) -> int:
    return max(8, round(channels * width / 8) * 8)


def expect_rarity(head: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
    """Start from a chance of about 2%, which is what cracks cover."""
    assert head.bias is not None
    nn.init.constant_(head.bias, -4)
    return head
