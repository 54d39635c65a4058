import re
import subprocess

import numpy as np
import torch
from diffusers import DDIMScheduler
from PIL import Image

from benchmarking import ROOT
from benchmarking.policy import ACTIONS, OBSERVED, save_policy
from references import diffusers_loop

TOOLS = ROOT / ".deps/build"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_moved_installation_runs_and_serves_the_example(tmp_path):
    run(TOOLS / "bin/cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved here")
    bare = {"cwd": tmp_path, "env": {}}
    version = run(prefix / "bin/ddim", "--version", **bare)
    assert re.fullmatch(r"ddim [\d.]+\nLibTorch 2[\d.]+\ninstruction set \w+\nGPU .+\n", version)
    assert f"version: {version.split()[1]}\n" in (ROOT / "recipe/recipe.yaml").read_text()
    run(prefix / "bin/ddim", "sample", "--steps", "20", "--seed", "7", "--count", "4", **bare)
    run(prefix / "bin/ddim", "compare", "--no-full-ddpm", "--steps", "2", "--eta-steps", "2", "--count", "1",
        "--plan", "mnist-6", "--quality", "2", **bare)  # fmt: skip

    options = [f"-DCMAKE_PREFIX_PATH={prefix};{TOOLS}", f"-DCMAKE_CXX_COMPILER={TOOLS}/bin/g++", "-GNinja"]
    run(TOOLS / "bin/cmake", "-S", ROOT / "example", "-B", tmp_path / "example", *options)
    run(TOOLS / "bin/ninja", "-C", tmp_path / "example")
    *_, cancelled, own_denoiser = run(tmp_path / "example/example", **bare).splitlines()
    assert (cancelled, own_denoiser) == ("cancelled", "mean 3.00, deviation 0.50")
    assert np.array_equal(Image.open(tmp_path / "digits.png"), Image.open(tmp_path / "outputs/samples.png"))

    policy = save_policy((8, 16), tmp_path / "policy.pt")
    ticks = run(tmp_path / "example/control_loop", "policy.pt", str(OBSERVED), "3", **bare).splitlines()
    seen = (torch.arange(OBSERVED) + 0.1 * torch.arange(3)[:, None]).sin()
    scheduler = DDIMScheduler(100, beta_schedule="squaredcos_cap_v2", clip_sample=False, timestep_spacing="trailing")
    actions = diffusers_loop(lambda x, t: policy(x, t, seen), scheduler, ACTIONS, 3, 4)
    assert np.allclose([float(tick.split()[1]) for tick in ticks], actions[:, 0, 0], rtol=1e-2)

    # It is the installed models that it reads, and not the checkout's.
    next(prefix.rglob("models/mnist.pt")).unlink()
    assert (
        "install ddim again" in subprocess.run([prefix / "bin/ddim", "sample"], capture_output=True, text=True).stderr
    )
