"""The other networks in the papers' tables. All start untrained."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from crackline.networks.dual_attention import ChannelAttention, PositionAttention
from crackline.networks.layers import conv, enlarge, expect_rarity, scaled
from crackline.networks.unet import UShape

VGG_16 = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))


class FCN(nn.Module):
    """FCN-8s on the convolutions of VGG-16."""

    def __init__(self, classes: int = 1, width: float = 1) -> None:
        super().__init__()
        channels = [3, *(scaled(each, width) for each, _ in VGG_16)]
        self.stages = nn.ModuleList(
            nn.Sequential(conv(inputs, outputs), *(conv(outputs, outputs) for _ in range(count - 1)))
            for inputs, outputs, (_, count) in zip(channels, channels[1:], VGG_16, strict=False)
        )
        self.scores = nn.ModuleList(nn.Conv2d(each, classes, 1) for each in channels[3:5])
        self.scores.append(expect_rarity(nn.Conv2d(channels[5], classes, 1)))

    def forward(self, features: Tensor) -> Tensor:
        pooled = []
        for stage in self.stages:
            features = functional.max_pool2d(stage(features), 2)
            pooled.append(features)
        fine, middle, coarse = (score(each) for score, each in zip(self.scores, pooled[2:], strict=True))
        return enlarge(fine + enlarge(middle + enlarge(coarse, 2, "bilinear"), 2, "bilinear"), 8, "bilinear")


class ResNetFeatures(nn.Module):
    """One of timm's ResNets at any width, giving the features of its stem and four stages."""

    def __init__(self, name: str, width: float, **options: Any) -> None:
        import timm

        super().__init__()
        channels = tuple(scaled(each, width) for each in (64, 128, 256, 512))
        self.body = timm.create_model(
            name, features_only=True, channels=channels, stem_width=scaled(32, width), **options
        )
        self.channels: list[int] = self.body.feature_info.channels()  # type: ignore[union-attr,operator]

    def forward(self, image: Tensor) -> list[Tensor]:
        return list(self.body(image))


class DANet(nn.Module):
    """A dilated ResNet-101 under both attention modules at stride 8."""

    def __init__(self, classes: int = 1, width: float = 1) -> None:
        super().__init__()
        self.encoder = ResNetFeatures("resnet101d", width, output_stride=8)
        deep, inner = self.encoder.channels[-1], scaled(512, width)
        self.position, self.channel = (
            nn.Sequential(conv(deep, inner), attention, conv(inner, inner))
            for attention in (PositionAttention(inner, 1, 1), ChannelAttention(1, 1))
        )
        self.head = expect_rarity(nn.Conv2d(inner, classes, 1))

    def forward(self, image: Tensor) -> Tensor:
        features = self.encoder(image)[-1]
        return enlarge(self.head(self.position(features) + self.channel(features)), 8, "bilinear")


class Narrowed(nn.Module):
    """A ResNet's features brought to a U-Net's widths, after a full-resolution layer that it lacks."""

    def __init__(self, resnet: ResNetFeatures, channels: list[int]) -> None:
        super().__init__()
        self.resnet, self.full = resnet, conv(3, channels[0])
        self.laterals = nn.ModuleList(
            conv(wide, narrow, 1) for wide, narrow in zip(resnet.channels, channels[1:], strict=True)
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        return [
            self.full(image),
            *(lateral(each) for lateral, each in zip(self.laterals, self.resnet(image), strict=True)),
        ]


def resnet_unet(encoder: str, classes: int, width: float = 1) -> nn.Module:
    channels = [scaled(each, width) for each in (32, 64, 128, 256, 512, 512)]
    return UShape(classes, Narrowed(ResNetFeatures(encoder, width), channels), channels)
