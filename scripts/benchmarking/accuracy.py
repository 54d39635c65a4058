"""How far `--precision fast` and PyTorch's bfloat16 end from float32."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import DDIMScheduler
from torch.overrides import TorchFunctionMode

from benchmarking.models import bundled_unet
from benchmarking.runners import DDIM

COUNT, STEPS, BATCH = 256, 50, 32
TRAINED_AS = {"mnist": {}, "fashion": {"beta_schedule": "squaredcos_cap_v2", "prediction_type": "v_prediction"}}


class SumInFloat32(TorchFunctionMode):
    """What bfloat16 hardware does. Without it PyTorch would take hours for the same numbers."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ not in ("conv2d", "linear", "scaled_dot_product_attention"):
            return func(*args, **kwargs or {})
        return func(*(a.float() if isinstance(a, torch.Tensor) else a for a in args), **kwargs or {}).bfloat16()


def in_bfloat16(model: str, noise: torch.Tensor) -> np.ndarray:
    """Only the network is in bfloat16; the sampler's state stays float32."""
    unet = bundled_unet(model).bfloat16().to(memory_format=torch.channels_last)
    scheduler = DDIMScheduler(timestep_spacing="trailing", **TRAINED_AS[model])
    scheduler.set_timesteps(STEPS)
    samples = []
    for x, indices in zip(noise.split(BATCH), torch.arange(len(noise)).split(BATCH), strict=True):
        for t in scheduler.timesteps:
            with SumInFloat32():
                answer = unet(x.bfloat16(), t, indices % 10 if model == "fashion" else None).sample.float()
            x = scheduler.step(answer, t, x, use_clipped_model_output=True).prev_sample
        samples.append(x)
    return torch.cat(samples).numpy()


def in_ddim(model: str, precision: str, folder: Path) -> np.ndarray:
    flags = ["--model", model, "--precision", precision, "--steps", str(STEPS), "--quiet", "--overwrite"]
    subprocess.run([DDIM, "sample", *flags, "--noise", folder / "noise.npy", "--out", folder / "out.npy"], check=True)
    return np.load(folder / "out.npy")


def median_psnr(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.median(10 * np.log10(4 / np.square(found - expected).mean(axis=(1, 2, 3)))))


def report(folder: Path) -> None:
    noise = torch.randn(COUNT, 1, 28, 28, generator=torch.Generator().manual_seed(0))
    np.save(folder / "noise.npy", noise.numpy())
    for model in TRAINED_AS:
        exact = in_ddim(model, "float32", folder)
        fast, half = median_psnr(in_ddim(model, "fast", folder), exact), median_psnr(in_bfloat16(model, noise), exact)
        print(f"{model}, median PSNR from float32: fast {fast:.1f} dB, PyTorch bfloat16 {half:.1f} dB", flush=True)
