"""A robot's action model in the shape of Diffusion Policy's (Chi et al. 2023), and the timing of its requests."""

import argparse
import itertools
import subprocess
import tempfile
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

import export
from benchmarking import ROOT

ACTIONS = (2, 16)
OBSERVED = 512
EMBEDDED = 256


def convolution(channels: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Conv1d(channels, width, 5, padding=2), nn.GroupNorm(8, width), nn.Mish())


def two_layers(values: int) -> nn.Module:
    return nn.Sequential(nn.Linear(values, 4 * EMBEDDED), nn.Mish(), nn.Linear(4 * EMBEDDED, EMBEDDED))


class Block(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.first, self.second = convolution(channels, width), convolution(width, width)
        self.modulate = nn.Linear(2 * EMBEDDED, 2 * width)
        self.shortcut = nn.Identity() if channels == width else nn.Conv1d(channels, width, 1)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        scale, shift = self.modulate(context)[..., None].chunk(2, 1)
        return self.second(self.first(x) * scale + shift) + self.shortcut(x)


class ActionUNet(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.embed_time, self.encode = two_layers(EMBEDDED), two_layers(OBSERVED)
        down = [*itertools.pairwise((ACTIONS[0], *widths)), (widths[-1], widths[-1])]
        up = [(2 * wide, narrow) for wide, narrow in itertools.pairwise(widths[::-1])]
        self.blocks = nn.ModuleList(block for a, b in down + up for block in (Block(a, b), Block(b, b)))
        self.halve = nn.ModuleList(nn.Conv1d(width, width, 3, 2, 1) for width in widths[:-1])
        self.double_ = nn.ModuleList(nn.ConvTranspose1d(width, width, 4, 2, 1) for _, width in up)
        self.last = nn.Sequential(convolution(widths[0], widths[0]), nn.Conv1d(widths[0], ACTIONS[0], 1))

    def forward(self, x: Tensor, t: Tensor, observation: Tensor) -> Tensor:
        angles = t[:, None] * 1e-4 ** torch.linspace(0, 1, EMBEDDED // 2)
        time = self.embed_time(torch.cat([angles.sin(), angles.cos()], 1))
        context = nn.functional.mish(torch.cat([time, self.encode(observation)], 1))
        blocks = iter(self.blocks)

        def level(h: Tensor) -> Tensor:
            h = next(blocks)(h, context)
            return next(blocks)(h, context)

        skips = [level(x)]
        for halve in self.halve:
            skips.append(level(halve(skips[-1])))
        x = level(skips[-1])
        for double in self.double_:
            x = double(level(torch.cat([x, skips.pop()], 1)))
        return self.last(x)


def save_policy(widths: tuple[int, ...], path: Path) -> ActionUNet:
    torch.manual_seed(0)
    policy = ActionUNet(widths).eval().requires_grad_(False)
    example = torch.randn(1, *ACTIONS), torch.tensor([5]), torch.randn(1, OBSERVED)
    bare = path.with_suffix(".bare.pt")
    torch.jit.trace(policy, example, check_trace=False).save(bare)
    export.main([str(bare), str(path), "--shape={}x{}".format(*ACTIONS), "--train-steps=100", "--schedule=cosine"])
    return policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1000)
    requests = parser.parse_args().requests
    warnings.simplefilter("ignore")
    print("| Widths | Weights | Median, ms | 99th percentile | Bare calls | Cost over them | MB, early / at the end |")
    for widths in ((256, 512, 1024), (64, 128, 256)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "policy.pt"
            weights = sum(weight.numel() for weight in save_policy(widths, path).parameters())
            print(f"| {widths[0]} to {widths[-1]} | {weights / 1e6:.0f} million | ", end="", flush=True)
            subprocess.run([ROOT / "build/tests/ddim_time_requests", path, str(OBSERVED), str(requests)], check=True)


if __name__ == "__main__":
    main()
