import torch

from networks import Modern
from references import save_script


def test_a_bundled_model(ddim):
    text = ddim.run("info", "fashion").stdout
    for fact in ("1x28x28", "T = 1000, cosine", "v, from t", "Ankle boot", "100.00% of 0.38"):
        assert fact in text


def test_what_is_not_tuned_is_named(ddim, tmp_path):
    script = torch.jit.trace(Modern(), (torch.randn(2, *Modern.SHAPE), torch.arange(2)))
    text = ddim.run("info", save_script(script, tmp_path / "m.pt", shape=Modern.SHAPE)).stdout
    assert "1 x roll" in text and "100.00%" not in text


def test_an_output_says_how_it_was_made(ddim):
    for name in ("a.png", "a.npy"):
        ddim.json("sample", "--steps", 2, "--seed", 9, "--count", 1, "--out", name)
        settings = ddim.json("info", name)["settings"]
        assert (settings["seed"], settings["steps"], settings["model"]["name"]) == (9, 2, "mnist")
    assert "trailing" in ddim.run("info", "a.png").stdout
