"""The convolutional block attention module (CBAM): the paper's equations 11 to 13."""

import torch
from timm.layers.cbam import ChannelAttn
from torch import Tensor, nn

CHANNEL_REDUCTION_RATIO = 8


class CBAM(nn.Module):
    """Channel attention followed by spatial attention.

    timm's `CbamModule` is not used whole, because it adds a batch normalisation to the spatial attention.
    """

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        hidden_channel_count = max(channel_count // CHANNEL_REDUCTION_RATIO, 1)
        self.channel_attention = ChannelAttn(channel_count, rd_channels=hidden_channel_count, mlp_bias=True)
        # The usual 7 x 7 kernel would span the whole patch grid.
        self.spatial_attention = nn.Conv2d(2, 1, kernel_size=3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        features = self.channel_attention(features)
        pooled = torch.stack([features.mean(dim=1), features.amax(dim=1)], dim=1)
        return features * self.spatial_attention(pooled).sigmoid()
