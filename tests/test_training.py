import gzip
import subprocess
import sys

import numpy as np

import export
from benchmarking import ROOT


def test_a_freshly_trained_model_exports_and_samples(ddim, tmp_path):
    random = np.random.default_rng(0)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + random.bytes(8 * 28 * 28)))
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + bytes(range(8))))
    flags = ["--data", tmp_path, "--out", tmp_path / "trained", "--seconds", "0.5", "--batch", "2"]
    subprocess.run([sys.executable, ROOT / "scripts/train.py", *flags], check=True)
    assert export.main([str(tmp_path / "trained"), str(tmp_path / "m.pt")]) == 0
    assert ddim.array("--model", "m.pt", "--steps", 2, "--count", 1).shape == (1, 1, 28, 28)
    assert str(ROOT).encode() not in (tmp_path / "m.pt").read_bytes()
