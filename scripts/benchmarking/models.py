"""The networks that the benchmark times."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DConditionModel, UNet2DModel

import export
from benchmarking import ROOT, families, policy
from exporting.diffusers_folders import Denoiser
from exporting.tracing import flat_name
from train import make_unet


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
    shape: tuple[int, ...]
    steps_by_count: dict[int, int]
    """For each number of images, how many calls a run makes."""
    condition: tuple[int, ...] | None = None
    """The shape of a further input."""
    is_picture: bool = True

    def module(self) -> torch.nn.Module:
        """With the same weights in every process."""
        torch.manual_seed(0)
        made = self.make()
        wrapped = Denoiser(made) if isinstance(made, UNet2DModel | UNet2DConditionModel) else made
        return wrapped.eval().requires_grad_(False)

    def save(self, folder: Path) -> Path:
        """Writes model.pt for the peers, and returns what a user would give to ddim."""
        module = self.module()
        script = folder / "model.pt"
        inputs = self.traced_inputs()
        torch.jit.trace(module, inputs, check_trace=False).save(folder / "trace.pt")
        shape = "x".join(map(str, self.shape))
        flags = ["--shape", shape, "--train-steps=1000", "--schedule=linear"]
        if self.condition:
            np.save(folder / "condition.npy", inputs[2].numpy())
            flags.append(f"--condition={folder / 'condition.npy'}")
        export.main([str(folder / "trace.pt"), str(script), *flags])
        (folder / "trace.pt").unlink()
        if isinstance(module, Denoiser) and self.is_picture:
            DDPMPipeline(module.unet, DDPMScheduler()).save_pretrained(folder / "pipeline")
            return folder / "pipeline"
        return script

    def traced_inputs(self) -> tuple[torch.Tensor, ...]:
        return self.inputs(min(2, max(self.steps_by_count)))

    def inputs(self, count: int) -> tuple[torch.Tensor, ...]:
        generator = torch.Generator().manual_seed(1)
        x, t = torch.randn(count, *self.shape, generator=generator), torch.full((count,), TIMESTEP)
        return (x, t, torch.randn(count, *self.condition, generator=generator)) if self.condition else (x, t)


def family(make: Callable[[], torch.nn.Module], shape: tuple[int, ...], steps: int, *condition: int) -> Model:
    return Model(make, shape, {1: steps}, condition or None, is_picture=False)


TIMESTEP = 500
MODELS = {
    "mnist": Model(lambda: bundled_unet("mnist"), (1, 28, 28), {1: 500, 16: 50}),
    "cifar": Model(lambda: ho_unet(32, (128, 256, 256, 256), 1), (3, 32, 32), {1: 20, 16: 3}),
    "celeba": Model(lambda: ho_unet(256, (128, 128, 256, 256, 512, 512), 4), (3, 256, 256), {1: 2, 2: 2}),
    "classic": Model(lambda: hand_written("Classic"), (1, 31, 27), {1: 1000, 16: 200}),
    "modern": Model(lambda: hand_written("Modern"), (3, 40, 24), {1: 500, 16: 50}),
    "unseen": Model(unseen_unet, (3, 48, 80), {1: 20, 16: 4}),
    "volume": family(families.volume_unet, (1, 32, 40, 32), 10),
    "sd15": family(families.stable_diffusion, (4, 64, 64), 3, *families.PROMPT),
    "tiny-sd": family(families.tiny_sd, (4, 64, 64), 3, *families.PROMPT),
    "dit": family(families.Dit, (4, 32, 32), 10),
    "action": family(lambda: policy.ActionUNet((256, 512, 1024)), policy.ACTIONS, 100, policy.OBSERVED),
    "wave": family(families.Wave, (1, 16000), 10),
}
