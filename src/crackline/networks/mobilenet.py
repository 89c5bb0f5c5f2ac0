"""MobileNetV2, as in MA-Xnet's Table 1, and the decoder that the MobileNet-based networks share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from crackline.networks.layers import conv, deconv, scaled

TABLE_1 = (
    (1, 1, 1, 16),
    (6, 2, 2, 24),
    (6, 3, 2, 32),
    (6, 4, 2, 64),
    (6, 3, 1, 96),
    (6, 3, 2, 160),
    (6, 1, 1, 320),
)  # t, n, s, c
PRETRAINED = "mobilenetv2_100.ra_in1k"


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        self.hidden, self.stride, self.residual = inputs * expansion, stride, stride == 1 and inputs == outputs
        self.expand = conv(inputs, self.hidden, 1, activation=nn.ReLU6) if expansion > 1 else nn.Identity()
        self.depthwise = conv(self.hidden, self.hidden, 3, stride, nn.ReLU6, groups=self.hidden)
        self.compress = conv(self.hidden, outputs, 1, activation=nn.Identity)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the expansion layer's, from which skips are taken."""
        expanded = self.expand(features)
        output = self.compress(self.depthwise(expanded))
        return features + output if self.residual else output, expanded


class Encoder(nn.Module):
    def __init__(self, width: float = 1, to_1280: bool = True) -> None:
        super().__init__()
        channels = scaled(32, width)
        self.stem = conv(3, channels, 3, 2, nn.ReLU6)
        blocks = []
        for expansion, repeats, stride, outputs in TABLE_1:
            for repeat in range(repeats):
                blocks.append(InvertedResidual(channels, scaled(outputs, width), 1 if repeat else stride, expansion))
                channels = scaled(outputs, width)
        if not to_1280:  # the paper's count shows that its baseline ends before this batch norm
            del blocks[-1].compress[1:]
        self.blocks = nn.ModuleList(blocks)
        deepest = scaled(1280, width) if to_1280 else channels
        self.top = conv(channels, deepest, 1, activation=nn.ReLU6) if to_1280 else nn.Identity()
        self.channels = [*(block.hidden for block in blocks if block.stride == 2), deepest]

    def forward(self, features: Tensor) -> list[Tensor]:
        """The features at strides 2, 4, 8, 16 and 32."""
        features, skips = self.stem(features), []
        for block in self.blocks:
            features, expanded = block(features)
            if block.stride == 2:
                skips.append(expanded)
        return [*skips, self.top(features)]

    def load_imagenet(self) -> None:
        """Download timm's weights, whose tensors come in the same order as ours."""
        import timm

        theirs = timm.create_model(PRETRAINED, pretrained=True).state_dict().values()
        self.load_state_dict(dict(zip(self.state_dict(), theirs, strict=False)))


class Decoder(nn.Module):
    """Four transposed convolutions up to stride 2, each joined by a skip."""

    def __init__(self, encoded: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        self.stages, self.channels = nn.ModuleList(), encoded[-1]
        for skip, width in zip(encoded[-2::-1], widths, strict=True):
            self.stages.append(deconv(self.channels, width, nn.ReLU6))
            self.channels = width + skip

    def forward(self, features: Tensor, skips: Sequence[Tensor]) -> Tensor:
        for stage, skip in zip(self.stages, reversed(skips), strict=True):
            features = torch.cat([stage(features), skip], 1)
        return features
