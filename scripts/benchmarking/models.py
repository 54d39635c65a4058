"""The networks that the benchmark times."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

import export
from exporting.diffusers_folders import Denoiser
from exporting.tracing import flat_name
from train import make_unet

ROOT = Path(__file__).resolve().parents[2]


def bundled_unet(name: str) -> UNet2DModel:
    """A bundled model as diffusers' own class."""
    stored = torch.jit.load(ROOT / "models" / f"{name}.pt").state_dict()
    labels = stored.get(flat_name("unet.class_embedding.weight"))
    unet = make_unet(0 if labels is None else len(labels) - 1)
    unet.load_state_dict({key: stored[flat_name(f"unet.{key}")] for key in unet.state_dict()})
    return unet.eval().requires_grad_(False)


def ho_unet(size: int, widths: tuple[int, ...], attention_at: int) -> UNet2DModel:
    """The shape of the models of Ho et al. 2020."""
    kinds = ["Attn" if i == attention_at else "" for i in range(len(widths))]
    return UNet2DModel(
        sample_size=size,
        block_out_channels=widths,
        down_block_types=[f"{kind}DownBlock2D" for kind in kinds],
        up_block_types=[f"{kind}UpBlock2D" for kind in reversed(kinds)],
        attention_head_dim=None,
        downsample_padding=0,
        flip_sin_to_cos=False,
        freq_shift=1,
        norm_eps=1e-6,
    )


def unseen_unet() -> UNet2DModel:
    """Nothing in the engine was tuned on this shape."""
    return UNet2DModel(
        sample_size=(48, 80),
        block_out_channels=(48, 96, 144, 192),
        layers_per_block=1,
        norm_num_groups=16,
        down_block_types=("DownBlock2D", "DownBlock2D", "AttnDownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "AttnUpBlock2D", "UpBlock2D", "UpBlock2D"),
        resnet_time_scale_shift="scale_shift",
    )


def hand_written(name: str) -> torch.nn.Module:
    networks = importlib.import_module("networks")
    return networks.randomised(getattr(networks, name)())


@dataclass(frozen=True)
class Model:
    make: Callable[[], torch.nn.Module]
    shape: tuple[int, int, int]
    steps_by_count: dict[int, int]
    """For each number of images, how many calls a run makes."""

    def module(self) -> torch.nn.Module:
        """With the same weights in every process."""
        torch.manual_seed(0)
        made = self.make()
        return (Denoiser(made) if isinstance(made, UNet2DModel) else made).eval().requires_grad_(False)

    def save(self, folder: Path) -> Path:
        """Writes model.pt for the peers, and returns what a user would give to ddim."""
        module = self.module()
        script = folder / "model.pt"
        torch.jit.trace(module, self.inputs(2), check_trace=False).save(folder / "trace.pt")
        shape = "x".join(map(str, self.shape))
        export.main(
            [str(folder / "trace.pt"), str(script), "--shape", shape, "--train-steps=1000", "--schedule=linear"]
        )
        if isinstance(module, Denoiser):
            DDPMPipeline(module.unet, DDPMScheduler()).save_pretrained(folder / "pipeline")
            return folder / "pipeline"
        return script

    def inputs(self, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.randn(count, *self.shape, generator=torch.Generator().manual_seed(1)), torch.full(
            (count,), TIMESTEP
        )


TIMESTEP = 500
MODELS = {
    "mnist": Model(lambda: bundled_unet("mnist"), (1, 28, 28), {1: 500, 16: 50}),
    "cifar": Model(lambda: ho_unet(32, (128, 256, 256, 256), 1), (3, 32, 32), {1: 20, 16: 3}),
    "celeba": Model(lambda: ho_unet(256, (128, 128, 256, 256, 512, 512), 4), (3, 256, 256), {1: 2, 2: 2}),
    "classic": Model(lambda: hand_written("Classic"), (1, 31, 27), {1: 1000, 16: 200}),
    "modern": Model(lambda: hand_written("Modern"), (3, 40, 24), {1: 500, 16: 50}),
    "unseen": Model(unseen_unet, (3, 48, 80), {1: 20, 16: 4}),
}
