import numpy as np
import pytest
import torch
from diffusers import DDIMInverseScheduler
from PIL import Image

from references import Tiny, relative_error, save_script


@pytest.fixture
def digits(ddim, tmp_path):
    """Pictures from a stochastic path, so that no noise is known to give them."""
    ddim.json("sample", "--sampler", "dpm++", "--eta", 1, "--steps", 10, "--count", 4, "--out", "digits/")
    return np.stack([Image.open(path) for path in sorted((tmp_path / "digits").iterdir())])[:, None] / 127.5 - 1


def test_without_refinements_it_is_diffusers_inversion(ddim, tmp_path):
    network = Tiny()
    x = torch.rand(2, *Tiny.SHAPE) * 2 - 1
    np.save(tmp_path / "x.npy", x.numpy())
    flags = ["--steps", 10, "--spacing", "leading", "--clip", "none", "--refine", 0]
    summary = ddim.json("invert", "x.npy", "--model", save_script(network, tmp_path / "m.pt"), *flags)
    scheduler = DDIMInverseScheduler(clip_sample=False)
    scheduler.set_timesteps(10)
    for t in scheduler.timesteps:
        x = scheduler.step(network(x, t.expand(2)), t, x).prev_sample
    assert summary["calls"] == 10
    assert relative_error(np.load(tmp_path / "outputs/latents.npy"), x) < 1e-4


def test_the_round_trip_is_close_and_closer_with_more_steps(ddim, tmp_path, digits):
    errors = [ddim.json("reconstruct", "digits", "--steps", steps)["mean_squared_error"] for steps in (10, 20)]
    summary = ddim.json("reconstruct", "digits", "--out", "again.npy")
    again = np.load(tmp_path / "again.npy")
    assert summary["mean_squared_error"] == pytest.approx(np.mean(((again - digits) / 2) ** 2), rel=1e-3)
    assert errors[0] > errors[1] > summary["mean_squared_error"] and summary["mean_squared_error"] < 2e-5

    ddim.json("invert", "digits", "--out", "z.npy")
    assert np.array_equal(ddim.array("--noise", "z.npy"), again) and ddim.stderr == ""
    ddim.array("--noise", "z.npy", "--steps", 5)
    assert "z.npy was inverted with steps 50, not 5" in ddim.stderr


def test_a_finished_reconstruction_is_measured_again(ddim, digits):
    first, second = (ddim.run("reconstruct", "digits", "--steps", 3, "--out", "again/") for _ in range(2))
    assert "mean squared error" in first.stdout and second.stdout == first.stdout
    ddim.refuses("reconstruct", "digits/0-000001.png", "--steps", 3, "--out", "again/", saying="originals/count 4")


def test_a_model_with_classes_comes_back_with_its_defaults(ddim, tmp_path):
    ddim.json("sample", "--model", "fashion", "--steps", 5, "--class", "7,8", "--count", 2, "--out", "in.npz")
    ddim.json("invert", "in.npz", "--model", "fashion", "--steps", 10, "--out", "z.npy")
    back = ddim.array("--noise", "z.npy")
    assert [ddim.summary[key] for key in ("class", "steps")] == [[10], 10] and ddim.stderr == ""
    assert np.mean((back[:, 0] / 2 + 0.5 - np.load(tmp_path / "in.npz")["arr_0"][..., 0] / 255) ** 2) < 1e-4


def test_a_picture_has_one_latent_wherever_it_stands(ddim, tmp_path):
    ddim.json("sample", "--model", "fashion", "--steps", 5, "--count", 2, "--out", "in/")
    flags = ["--model", "fashion", "--steps", 5]
    ddim.json(
        "invert",
        "in/0-000000.png",
        "in/0-000001.png",
        "in/0-000000.png",
        *flags,
        "--threads",
        1,
        "--batch",
        2,
        "--out",
        "z.npy",
    )
    latents = np.load(tmp_path / "z.npy")
    assert np.array_equal(latents[0], latents[2])


def test_sampling_takes_what_the_user_leaves_out_from_the_inversion(ddim, tmp_path):
    torch.jit.script(Tiny()).save(tmp_path / "bare.pt")
    np.save(tmp_path / "x.npy", np.random.default_rng(0).uniform(-1, 1, (2, *Tiny.SHAPE)))
    flags = ["--model", "bare.pt", "--shape", "3x8x6", "--train-steps", 50, "--schedule", "cosine", "--prediction", "v"]
    flags += ["--timesteps", "40,20,3", "--clip", "none"]
    ddim.json("invert", "x.npy", *flags, "--out", "z.npy")
    expected = ddim.array("--noise", "z.npy", *flags)
    assert relative_error(expected, np.load(tmp_path / "x.npy")) < 5e-3
    (tmp_path / "bare.pt").rename(tmp_path / "renamed.pt")
    assert np.array_equal(ddim.array("--noise", "z.npy", "--model", "renamed.pt"), expected)
    ddim.array("--noise", "z.npy", "--model", save_script(Tiny(), tmp_path / "other.pt"))
    assert ddim.summary["steps"] == 50 and "was inverted with" in ddim.stderr
    save_script(Tiny(), tmp_path / "bare.pt")
    ddim.refuses("sample", "--noise", "z.npy", saying="another model of that name")


class Steep(torch.nn.Module):
    def forward(self, x, t):
        return torch.sin(40 * x)


def test_an_inversion_that_does_not_converge_says_so(ddim, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).uniform(-1, 1, (2, *Tiny.SHAPE)))
    summary = ddim.json("invert", "x.npy", "--model", save_script(Steep(), tmp_path / "m.pt"), "--steps", 4)
    assert "has not converged for 2 pictures" in ddim.stderr and "of x.npy" in ddim.stderr
    assert 4 < summary["calls"] <= 4 * 21


def test_what_cannot_be_inverted(ddim, digits):
    ddim.refuses("invert", "digits", "--eta", 0.5, status=2, saying="only eta 0")
    ddim.refuses("invert", "digits", "--sampler", "unipc", status=2, saying="only ddim")
    ddim.refuses("invert", "digits", "--out", "z.png", status=2, saying="NAME.npy")
    ddim.refuses("invert", "absent.png", saying="absent.png")
    ddim.refuses("reconstruct", "digits/0-000001.png", "--out", "./digits/0-000001.png", saying="over the input")
    ddim.refuses("reconstruct", "digits", "--out", "digits/again.png", saying="into the input")
    ddim.json("reconstruct", "digits", "--steps", 2)
    ddim.refuses("sample", "--from", "outputs/reconstructed.png", status=2, saying="another command")
