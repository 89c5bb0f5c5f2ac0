"""MA-Xnet (doi 10.3390/app122111240), and the single-stream networks that it is compared with."""

from typing import Literal

from torch import Tensor, nn

from crackline.networks.dual_attention import ChannelAttention, PositionAttention
from crackline.networks.layers import expect_rarity, scaled
from crackline.networks.mobilenet import Decoder, Encoder

NARROW = (56, 48, 32, 32)  # what the paper's parameter count leaves for each of two decoders
WIDE = (512, 256, 128, 64)


def _head(channels: int, classes: int) -> nn.Module:
    return expect_rarity(nn.ConvTranspose2d(channels, classes, 3, 2, 1, output_padding=1))


class MAXnet(nn.Module):
    def __init__(self, classes: int = 1, width: float = 1, skips: Literal["crossed", "straight"] = "crossed") -> None:
        super().__init__()
        self.crossed = skips == "crossed"
        encoders = [Encoder(width) for _ in range(2)]
        decoders = [Decoder(encoder.channels, [scaled(each, width) for each in NARROW]) for encoder in encoders]
        self.encoders, self.decoders = nn.ModuleList(encoders), nn.ModuleList(decoders)
        self.position, self.channel = PositionAttention(decoders[0].channels), ChannelAttention()
        self.head = _head(decoders[0].channels, classes)

    def forward(self, image: Tensor) -> Tensor:
        own = [encoder(image) for encoder in self.encoders]
        lenders = own[::-1] if self.crossed else own
        first, second = (
            decoder(mine[-1], lent[:-1]) for decoder, mine, lent in zip(self.decoders, own, lenders, strict=True)
        )
        logits: Tensor = self.head(self.position(first) + self.channel(second))
        return logits


class OneStream(nn.Module):
    def __init__(self, classes: int, encoder: Encoder, widths: list[int], attention: str = "") -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, Decoder(encoder.channels, widths)
        channels = self.decoder.channels
        self.attention = (
            PositionAttention(channels)
            if attention == "position"
            else ChannelAttention()
            if attention
            else nn.Identity()
        )
        self.head = _head(channels, classes)

    def forward(self, image: Tensor) -> Tensor:
        *skips, deepest = self.encoder(image)
        logits: Tensor = self.head(self.attention(self.decoder(deepest, skips)))
        return logits


def mobilenetv2_unet(classes: int, width: float = 1) -> nn.Module:
    return OneStream(classes, Encoder(width, to_1280=False), [scaled(each, width) for each in WIDE])


def m_unet(attention: str, classes: int, width: float = 1) -> nn.Module:
    """M-UNet and, with attention, PAM-UNet and CAM-UNet."""
    return OneStream(classes, Encoder(width), [scaled(each, width) for each in NARROW], attention)
