import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
import torch

from benchmarking import ROOT
from benchmarking.runners import DDIM

torch.set_grad_enabled(False)
# The tests are of the CPU, unless they are told of a GPU.
if "DDIM_TEST_DEVICE" not in os.environ:
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
# A shell starts a background job with SIGINT ignored, and ddim would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Ddim:
    """Runs the real command in a folder of the test's own."""

    def __init__(self, folder):
        self.folder = folder

    def command(self, *words):
        return [str(DDIM), *map(str, words)]

    def run(self, *words, **options):
        return subprocess.run(
            self.command(*words), cwd=self.folder, capture_output=True, text=True, timeout=1800, **options
        )

    def json(self, *words, **options):
        result = self.run(*words, "--json", **options)
        assert result.returncode == 0, result.stderr
        self.stderr = result.stderr
        return json.loads(result.stdout)

    def array(self, *words, **options):
        self.summary = self.json("sample", *words, "--out", "result.npy", "--overwrite", **options)
        return np.load(self.folder / "result.npy")

    def answer(self, model, x, t, *words, **options):
        """What the network itself says: one step of an x0 predictor returns it unchanged."""
        np.save(self.folder / "x.npy", x.numpy())
        flags = ["--noise", "x.npy", "--timesteps", t, "--prediction", "x0", "--clip", "none"]
        return self.array("--model", model, *flags, *words, **options)

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def refuses(self, *words, status=1, saying, **options):
        """Checks for a short error, and that nothing was written."""
        before = self.contents()
        result = self.run(*words, **options)
        assert (result.returncode, result.stdout) == (status, ""), result.stderr
        assert saying in result.stderr
        assert len(result.stderr.splitlines()) <= 3 and len(result.stderr) < 700, result.stderr
        assert self.contents() == before


@pytest.fixture(scope="session", autouse=True)
def cache_of_its_own(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def ddim(tmp_path):
    torch.manual_seed(0)
    return Ddim(tmp_path)


@pytest.fixture(scope="session")
def without_locks(tmp_path_factory):
    """Variables with which flock does nothing, as on some cluster file systems."""
    library = tmp_path_factory.mktemp("preload") / "flock.so"
    compiler = shutil.which("g++", path=f"{ROOT}/.deps/build/bin:{os.environ['PATH']}")
    source = 'extern "C" int flock(int, int) { return 0; }'
    subprocess.run([compiler, "-shared", "-fPIC", "-xc++", "-", "-o", library], input=source, text=True, check=True)
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0:exitcode=66"}
