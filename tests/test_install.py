import re
import subprocess

import numpy as np
from PIL import Image

from benchmarking.models import ROOT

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

    # It is the installed models that it reads, and not the checkout's.
    next(prefix.rglob("models/mnist.pt")).unlink()
    assert (
        "install ddim again" in subprocess.run([prefix / "bin/ddim", "sample"], capture_output=True, text=True).stderr
    )
