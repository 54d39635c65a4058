import numpy as np
import pytest
import torch

from benchmarking import ROOT
from references import Tiny, save_script

WRONG_FLAGS = {
    "--steps 0": "use 1 to 1000",
    "--steps 1001": "use 1 to 1000",
    "--steps 2.5": "whole number",
    "--eta 1.5": "from 0 to 1",
    "--eta -0.1": "from 0 to 1",
    "--eta nan": "from 0 to 1",
    "--eta 0,5": "from 0 to 1",
    "--timesteps 9,5,9": "repeats 9",
    "--timesteps 1000": "use 0 to 999",
    "--timesteps 5,,1": "whole number",
    "--timesteps 5 --steps 1": "excludes",
    "--sampler ddpm --eta 0": "ddpm is eta 1",
    "--spacing even": "trailing, leading",
    "--seed 4294967296": "0 to 4294967295",
    "--seed -1": "0 to 4294967295",
    "--count 0": "from 1 to",
    "--first 4294967295 --count 2": "2^32",
    "--count 1000000": "--out DIR/",
    "--variance learned": "has not learned",
    "--guidance 2": "--null-class",
    "--class 3": "takes 2 inputs",
    "--range 1,0": "LOW,HIGH",
    "--schedule cosine --beta-end 0.1": "no use for",
    "--schedule straight": "linear, scaled-linear",
    "--out picture.jpg": "NAME.png",
    "--engine libtorch --precision fast": "tuned engine",
    "--stpes 5": "--stpes",
    "--model mnist --model fashion": "--model is given twice",
    "--steps 5 --steps 5": "--steps",
    "--timesteps 9 --timesteps 5": "--timesteps",
}


@pytest.mark.parametrize(("flags", "message"), WRONG_FLAGS.items())
def test_a_wrong_command_line(ddim, flags, message):
    ddim.refuses("sample", *flags.split(), status=2, saying=message)


@pytest.mark.parametrize(
    ("words", "message"),
    {
        "edit a.png --mask a.png --mask b.png": "--mask",
        "info mnist --model fashion": "excludes",
        "compare --features mnist": "--quality",
        "explain --precision fast": "--model",
        "tune --clip keep": "x0 alone",
        "interpolate 1 2 --refine 2": "drop --refine",
    }.items(),
)
def test_a_setting_that_would_be_dropped(ddim, words, message):
    ddim.refuses(*words.split(), status=2, saying=message)


def test_files_that_are_not_models(ddim, tmp_path):
    (tmp_path / "cut.pt").write_bytes((ROOT / "models/mnist.pt").read_bytes()[:2_000_000])
    (tmp_path / "empty.pt").touch()
    (tmp_path / "stub.pt").write_text("version https://git-lfs.github.com/spec/v1\n")
    torch.save(Tiny().state_dict(), tmp_path / "saved.pt")
    torch.save(Tiny().state_dict(), tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    save_script(Tiny(), tmp_path / "newer.pt", format=99)
    save_script(Tiny(), tmp_path / "typo.pt", predicton="v")
    save_script(Tiny(), tmp_path / "value.pt", prediction="velocity")
    messages = {"missing": "there is no model", "cut": "cut off", "empty": "not a TorchScript", "stub": "git lfs pull"}
    messages |= {
        "saved": "torch.save",
        "old": "torch.save",
        "newer": "update ddim",
        "typo": "predicton",
        "value": "velocity",
    }
    for name, message in messages.items():
        ddim.refuses("sample", "--model", f"{name}.pt", saying=message)


def test_wrong_shapes(ddim, tmp_path):
    ddim.refuses("sample", "--shape", "3x28x28", saying="fails on a sample of shape 3x28x28")
    ddim.refuses("sample", "--shape", "1x27x27", saying="check --shape")
    ddim.refuses("sample", "--shape", "1x100000x100000", saying="over the limit")
    ddim.refuses("sample", "--model", save_script(Tiny(outputs=2), tmp_path / "m.pt"), saying="with shape 2x8x6")


def test_wrong_noise(ddim, tmp_path):
    np.save(tmp_path / "shape.npy", np.zeros((2, 28, 28), np.float32))
    np.save(tmp_path / "nan.npy", np.full((2, 1, 28, 28), np.nan, np.float32))
    np.save(tmp_path / "bytes.npy", np.zeros((2, 1, 28, 28), np.uint8))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "nan.npy").read_bytes()[:-1])
    (tmp_path / "text.npy").write_text("1,2,3")
    messages = {
        "shape": "needs Nx1x28x28",
        "nan": "not finite",
        "bytes": "whole numbers",
        "cut": "cut off",
        "text": "numpy.save",
    }
    for name, message in messages.items():
        ddim.refuses("sample", "--noise", f"{name}.npy", saying=message)
    ddim.refuses("sample", "--noise", "nan.npy", "--count", 3, status=2, saying="has 2 rows")


@pytest.mark.parametrize("out", ["file/a.png", "file/folder/", "/proc/a.npy"])
def test_an_unwritable_path_is_found_before_the_model_is_read(ddim, tmp_path, out):
    (tmp_path / "file").touch()
    ddim.refuses("sample", "--model", "missing.pt", "--out", out, saying="cannot write")


@pytest.mark.parametrize("flags", ["--out a/b.png", "--out a/b.npy", "--engine libtorch", "--precision fast --out a/"])
def test_a_weight_that_is_not_a_number(ddim, tmp_path, flags):
    network = Tiny()
    network.first.weight[3, 1, 1, 1] = float("nan")
    ddim.refuses("sample", "--model", save_script(network, tmp_path / "m.pt"), *flags.split(), saying="step 1 of 50")


def test_zero_terminal_snr_is_refused_for_a_noise_predictor(ddim):
    ddim.refuses("sample", "--zero-terminal-snr", saying="--prediction v or x0")


def test_a_files_text_cannot_steer_the_terminal_or_cut_a_message_short(ddim, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text(r'{"_class_name": "\u001b[2J\u0000"}')
    ddim.refuses("sample", "--model", "model", saying=r"\x1b[2J\x00 is not implemented")
