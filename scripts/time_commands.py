"""Time every command at its usual size and at ten times that, and per network call beside sample."""

import argparse
import os
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
from diffusers import DDPMScheduler, UNet2DModel
from PIL import Image

from benchmarking.runners import DDIM, run_measured

# The command line, with N for its size, and the usual size.
SIZES = [
    ("sample --count N", 16),
    ("sample --count N --trace out/trace.gif", 16),
    ("compare --count N", 16),
    ("explain --train-steps 1000 --steps N --out out/page.html", 4),
    ("explain --model mnist --count 1 --steps N", 50),
    ("invert digits-N/ --refine 3", 4),
    ("reconstruct digits-N/ --refine 3", 4),
    ("interpolate 1 2 --frames N", 9),
    ("edit digits-N/ --mask mask.png", 4),
    ("eval samples-N.npz", 2000),
    ("batch jobs-N.txt", 10),
    ("merge parts-N.0-of-2.npz parts-N.1-of-2.npz --out out/all.npz", 2000),
    ("info unet-N/", 1),
    ("tune --count N", 384),
]

# Each makes 4 x S network calls for each of N images, or 5 x S where it says so.
RATES = [
    ("invert digits-N/ --steps S --refine 3", 4),
    ("reconstruct digits-N/ --steps S --refine 3", 5),
    ("interpolate 1 2 --frames N --steps 4S", 4),
    ("edit digits-N/ --steps 8S --strength 0.5", 4),
    ("edit digits-N/ --steps S --mask mask.png --refine 3", 4),
    ("edit digits-N/ --steps 2S --model fashion --source-class 1 --class 3 --guidance 1", 4),
    ("sample --count N --steps 4S --trace out/trace.png", 4),
]


def run(line: str) -> tuple[float, int]:
    for folder in ("out", "outputs"):
        shutil.rmtree(folder, ignore_errors=True)
    return run_measured([DDIM, *line.split(), "--quiet"])[1:]


def make_inputs(line: str, size: int) -> None:
    quick = f"sample --count {size} --sampler unipc --precision fast"
    if "digits-N" in line:
        run(f"{quick} --steps 2 --out digits-{size}/")
    if "samples-N" in line:
        pixels = np.random.default_rng(0).integers(0, 256, (size, 28, 28, 1), np.uint8)
        np.savez(f"samples-{size}.npz", pixels)
    if "parts-N" in line:
        for share in range(2):
            run(f"{quick} --steps 1 --shard {share}/2 --out parts-{size}.npz")
    if "jobs-N" in line:
        Path(f"jobs-{size}.txt").write_text("".join(f"--seed {i} --count 1 --out out/{i}.png\n" for i in range(size)))
    if "unet-N" in line:  # Of about N million weights.
        width = 8 * round(4 * size**0.5)
        blocks = {"down_block_types": ["DownBlock2D"] * 3, "up_block_types": ["UpBlock2D"] * 3}
        network = UNet2DModel(
            28, 1, 1, block_out_channels=(width, 2 * width, 2 * width), layers_per_block=1, norm_num_groups=8, **blocks
        )
        for part in (network, DDPMScheduler()):
            part.save_pretrained(f"unet-{size}")


def time_sizes(commands: list[str]) -> None:
    if commands == ["rates"]:
        return
    print(
        "| Command | Usual N | Seconds | Peak MB | Seconds at 10 N | Peak MB at 10 N |\n|---|---:|---:|---:|---:|---:|"
    )
    for line, usual in SIZES:
        if line.split()[0] not in commands:
            continue
        cells = []
        for size in (usual, 10 * usual):
            make_inputs(line, size)
            seconds, peak = run(line.replace("N", str(size)))
            cells += [f"{seconds:.2f}", f"{peak / 1e6:.0f}"]
        print(f"| `{line}` | {usual} | {' | '.join(cells)} |", flush=True)


def share_of_sample(line: str, calls: int, count: int, steps: int, rounds: int) -> float:
    """Whole commands take turns, so that both meet the same load on the machine."""
    count = max(count, 2) if line.startswith("interpolate") else count
    make_inputs(line, count)
    words = [str(int(word[:-1] or 1) * steps) if word.endswith("S") else word for word in line.split()]
    lines = [f"sample --count N --steps {calls * steps}", " ".join(words)]
    seconds = [[run(f"{each} --out out/x.npy".replace("N", str(count)))[0] for each in lines] for _ in range(rounds)]
    return statistics.median(sample / own for sample, own in seconds)


def time_rates() -> None:
    print("\n| Command | 1 image, S = 50 | 1,000 images, S = 2 |\n|---|---:|---:|")
    for line, calls in RATES:
        one, many = share_of_sample(line, calls, 1, 50, rounds=7), share_of_sample(line, calls, 1000, 2, rounds=1)
        print(f"| `{line}` | {one:.0%} | {many:.0%} |", flush=True)


def main() -> None:
    everything = [*dict.fromkeys(line.split()[0] for line, _ in SIZES), "rates"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Image.fromarray(np.indices((28, 28))[0] >= 14).save("mask.png")
        time_sizes(only)
        if "rates" in only:
            time_rates()


if __name__ == "__main__":
    main()
