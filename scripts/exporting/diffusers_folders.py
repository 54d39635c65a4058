"""Reads diffusers pipelines and autoencoders."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import diffusers
import torch

from exporting import ExportError, Record


class Denoiser(torch.nn.Module):
    def __init__(self, unet: torch.nn.Module) -> None:
        super().__init__()
        self.unet = unet

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.unet(*inputs, return_dict=False)[0]


class Decoder(torch.nn.Module):
    """Takes latents at the scale that a diffusion model sees."""

    def __init__(self, autoencoder: Any, scale: float) -> None:
        super().__init__()
        del autoencoder.encoder
        self.autoencoder, self.scale = autoencoder, scale

    def forward(self, latents: torch.Tensor) -> torch.Tensor:
        config = self.autoencoder.config
        latents = latents / self.scale + (config.get("shift_factor") or 0)
        if config.get("latents_mean") and config.get("latents_std"):
            mean, deviation = (torch.tensor(config[key]).view(-1, 1, 1) for key in ("latents_mean", "latents_std"))
            latents = latents * deviation + mean
        return self.autoencoder.decode(latents, return_dict=False)[0]


def part(folder: Path, name: str) -> Path:
    return folder / name if (folder / name).is_dir() else folder


def network_in(folder: Path) -> Path:
    if (folder / "unet_ema").is_dir() and not (folder / "model_index.json").exists():
        print(f"export.py: took the averaged weights in {folder / 'unet_ema'}", file=sys.stderr)
        return folder / "unet_ema"
    return part(folder, "unet")


def weights_in(folder: Path) -> dict[str, Any]:
    """What `from_pretrained` needs to be told to find them."""
    pattern = r"diffusion_pytorch_model(?:\.([^.]+?))??(?:-\d+-of-\d+)?\.(safetensors|bin)"
    files = [match.groups() for path in folder.iterdir() if (match := re.fullmatch(pattern, path.name))]
    variants = {variant for variant, _ in files}
    preferred = [variant for variant in (None, "fp16", "bf16", "fp32", "ema") if variant in variants]
    if not preferred and len(variants) != 1:
        raise ExportError(f"{folder} needs one set of weights, such as diffusion_pytorch_model.safetensors")
    variant = preferred[0] if preferred else variants.pop()
    return {"variant": variant, "use_safetensors": (variant, "safetensors") in files}


def load(folder: Path) -> tuple[torch.nn.Module, Record, bool]:
    """Returns the network, its record, and whether it is a decoder."""
    place = network_in(folder)
    stated = json.loads((place / "config.json").read_bytes())
    kind = stated.get("_class_name", "UNet2DModel")
    if not hasattr(diffusers, kind):
        raise ExportError(f"diffusers has no class {kind}; update it")
    model = getattr(diffusers, kind).from_pretrained(place, **weights_in(place))
    config = model.config
    size = config.sample_size
    lengths = list(size) if isinstance(size, list | tuple) else [size] * (1 if kind == "UNet1DModel" else 2)

    if kind in ("AutoencoderKL", "VQModel"):
        shrink = 2 ** (len(config.block_out_channels) - 1)
        channels = config.get("vq_embed_dim") or config.latent_channels
        # The class's default is Stable Diffusion's, which a VQModel from before that field never had.
        scale = stated.get("scaling_factor", 1) if kind == "VQModel" else config.scaling_factor
        return Decoder(model, scale), {"shape": [channels, *(length // shrink for length in lengths)]}, True

    record: Record = {"shape": [config.in_channels, *lengths]} if size else {}
    if (scheduler := part(folder, "scheduler") / "scheduler_config.json").exists():
        # ddim reads it as it reads the folder's own, so there is one set of rules.
        record["scheduler"] = json.loads(scheduler.read_bytes())
    if (folder / "vqvae").is_dir() or (folder / "vae").is_dir():
        record["latent"] = True
    if config.get("num_class_embeds"):
        record["classes"] = config.num_class_embeds
    return Denoiser(model), record, False
