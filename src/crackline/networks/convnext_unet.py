"""The most accurate network here, for when time matters less: a ConvNeXt encoder under a U-Net decoder."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from crackline.networks.layers import Pretrainable, conv, enlarge, expect_rarity, scaled
from crackline.networks.unet import two_convs

Size = Literal["atto", "tiny"]
ENCODERS = {"atto": "convnext_atto.d2_in1k", "tiny": "convnext_tiny.in12k_ft_in1k"}


class Encoder(Pretrainable):
    def __init__(self, size: Size) -> None:
        import timm

        super().__init__()
        self.source = ENCODERS[size]
        self.body = timm.create_model(self.source, features_only=True, drop_path_rate=0.1)
        self.channels: list[int] = self.body.feature_info.channels()  # type: ignore[union-attr,operator]

    def forward(self, image: Tensor) -> list[Tensor]:
        """The features at strides 4, 8, 16 and 32."""
        return list(self.body(image))

    def load_imagenet(self) -> None:
        import timm

        self.body.load_state_dict(timm.create_model(self.source, features_only=True, pretrained=True).state_dict())


class ConvNextUNet(nn.Module):
    def __init__(self, classes: int = 1, width: float = 1, size: Size = "atto") -> None:
        super().__init__()
        self.encoder = Encoder(size)
        *skips, channels = self.encoder.channels
        widths = [scaled(each, width) for each in (128, 96, 64, 32)]
        self.fine = nn.Sequential(conv(3, widths[-1], 5, 2), conv(widths[-1], widths[-1]))  # the encoder starts at 4
        self.merges = nn.ModuleList()
        for skip, outputs in zip([*reversed(skips), widths[-1]], widths, strict=True):
            self.merges.append(two_convs(channels + skip, outputs))
            channels = outputs
        self.head = expect_rarity(nn.Conv2d(channels, classes * 4, 3, padding=1))

    def forward(self, image: Tensor) -> Tensor:
        skips: list[Tensor] = [self.fine(image), *self.encoder(image)]
        features = skips.pop()
        for merge, skip in zip(self.merges, reversed(skips), strict=True):
            features = merge(torch.cat([enlarge(features, 2), skip], 1))
        return functional.pixel_shuffle(self.head(features), 2)
