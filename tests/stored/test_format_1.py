"""What version 0.1.0 wrote still opens and means the same. The files in format-1 are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

MODEL = ("--model", "model.pt")


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path, dirs_exist_ok=True)


def close(found, path):
    """Up to the rounding of another instruction set."""
    return np.allclose(found, np.load(path), atol=1e-4)


def test_a_picture_is_made_again(ddim, tmp_path):
    ddim.json("sample", "--from", "picture.png", "--out", "again.png")
    again, picture = (np.array(Image.open(tmp_path / name), int) for name in ("again.png", "picture.png"))
    assert np.abs(again - picture).max() <= 1


def test_a_folder_is_continued(ddim):
    assert ddim.json("sample", *MODEL, "--steps", 5, "--count", 3, "--out", "folder/")["made"] == 1


def test_shards_merge_and_a_finished_array_is_left_alone(ddim, tmp_path):
    ddim.json("merge", "shard.1-of-2.npz", "shard.0-of-2.npz", "--out", "merged.npz")
    assert (tmp_path / "merged.npz").read_bytes() == (tmp_path / "whole.npz").read_bytes()
    assert ddim.json("sample", *MODEL, "--steps", 5, "--count", 3, "--out", "whole.npz")["made"] == 0


def test_an_unfinished_array_is_resumed(ddim, tmp_path):
    assert ddim.json("sample", *MODEL, "--sampler", "ddpm", "--count", 12, "--out", "unfinished.npy")["made"] == 8
    assert close(np.load(tmp_path / "unfinished.npy"), tmp_path / "finished.npy")


def test_a_latent_gives_its_pictures(ddim, tmp_path):
    assert close(ddim.array(*MODEL, "--steps", 10, "--noise", "latent.npy"), tmp_path / "from-latent.npy")
    assert ddim.stderr == ""


def test_a_plan_gives_its_samples(ddim, tmp_path):
    assert close(ddim.array(*MODEL, "--plan", "plan.json", "--count", 2), tmp_path / "from-plan.npy")


def test_statistics_give_their_distance(ddim):
    summary = ddim.json("eval", "folder", "--features", "features.pt", "--reference", "statistics.npz")
    assert (summary["frechet_distance"], summary["reference_count"]) == (pytest.approx(0.0141982, rel=1e-4), 3)


def test_a_model_that_makes_no_pictures_is_still_not_clamped(ddim, tmp_path):
    samples = ddim.array("--model", "signal.pt", "--steps", 5, "--count", 2)
    assert close(samples, tmp_path / "signal.npy") and np.abs(samples).max() > 1.5
