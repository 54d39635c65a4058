"""Networks that are not U-Nets of pixels, at the sizes that people run. Their weights are random."""

import importlib

import torch
from diffusers import DiTTransformer2DModel, UNet2DConditionModel
from torch import Tensor, nn

PROMPT = (77, 768)


def stable_diffusion() -> nn.Module:
    """Version 1.5."""
    return UNet2DConditionModel(sample_size=64, cross_attention_dim=PROMPT[1])


def tiny_sd() -> nn.Module:
    """Segmind's distillation of it, with three levels of one block each and no middle block."""
    return UNet2DConditionModel(
        sample_size=64,
        cross_attention_dim=PROMPT[1],
        block_out_channels=(320, 640, 1280),
        down_block_types=("CrossAttnDownBlock2D",) * 3,
        up_block_types=("CrossAttnUpBlock2D",) * 3,
        layers_per_block=1,
        mid_block_type=None,
    )


class Dit(nn.Module):
    """DiT-B/2 (Peebles and Xie 2023), for one class."""

    def __init__(self) -> None:
        super().__init__()
        self.transformer = DiTTransformer2DModel(num_attention_heads=12, attention_head_dim=64, num_layers=12)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        return self.transformer(x, t, torch.full_like(t, 207), return_dict=False)[0]


def volume_unet() -> nn.Module:
    """MONAI's, as in its tutorial on 3-D scans."""
    unet = importlib.import_module("monai.networks.nets").DiffusionModelUNet(
        spatial_dims=3,
        in_channels=1,
        out_channels=1,
        channels=(32, 64, 128),
        attention_levels=(False, False, True),
        num_head_channels=(0, 0, 32),
        num_res_blocks=2,
    )
    # It starts each block's last layer at zero, which would hide any error.
    for layer in unet.modules():
        if isinstance(layer, nn.Conv3d):
            layer.reset_parameters()
    return unet


class WaveBlock(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.time = nn.Linear(512, width)
        self.dilated = nn.Conv1d(width, 2 * width, 3, padding=dilation, dilation=dilation)
        self.split = nn.Conv1d(width, 2 * width, 1)

    def forward(self, x: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        gate, signal = self.dilated(x + self.time(time)[..., None]).chunk(2, 1)
        residual, skip = self.split(gate.sigmoid() * signal.tanh()).chunk(2, 1)
        return (x + residual) * 0.5**0.5, skip


class Wave(nn.Module):
    """A second of sound, in the shape of DiffWave (Kong et al. 2021). Nothing was tuned on this family."""

    def __init__(self, width: int = 64, depth: int = 30) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(128, 512), nn.SiLU(), nn.Linear(512, 512), nn.SiLU())
        self.first = nn.Conv1d(1, width, 1)
        self.blocks = nn.ModuleList(WaveBlock(width, 2 ** (i % 10)) for i in range(depth))
        self.last = nn.Sequential(nn.Conv1d(width, width, 1), nn.ReLU(), nn.Conv1d(width, 1, 1))

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        angles = t[:, None] * 1e-4 ** torch.linspace(0, 1, 64)
        time = self.embed(torch.cat([angles.sin(), angles.cos()], 1))
        x = self.first(x).relu()
        skips = []
        for block in self.blocks:
            x, skip = block(x, time)
            skips.append(skip)
        return self.last(sum(skips[1:], skips[0]) / len(skips) ** 0.5)
