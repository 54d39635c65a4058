import csv

import numpy as np
import pytest
from PIL import Image

from references import Tiny, save_script


def settings_in(path):
    with path.open() as file:
        return [(row["sampler"], int(row["steps"]), float(row["eta"])) for row in csv.DictReader(file)]


def test_the_default_rows_start_from_the_same_noise_as_sample(ddim, tmp_path):
    result = ddim.run("compare", "--count", 2)
    table = tmp_path / "outputs/timing.csv"
    assert table.read_text().startswith("sampler,steps,eta,calls,images,seconds,speedup")
    ddim_rows = [("ddim", steps, 0) for steps in (100, 50, 20, 10)]
    assert settings_in(table) == [("ddpm", 1000, 1), *ddim_rows, ("ddim", 50, 0), ("ddim", 50, 0.5), ("ddim", 50, 1)]
    assert len(result.stdout.splitlines()) == 9

    for name, row, flags in [("samplers", 3, ["--steps", 20]), ("eta", 1, ["--eta", 0.5])]:
        ddim.json("sample", *flags, "--first", 1, "--count", 1)
        grid = np.array(Image.open(tmp_path / f"outputs/{name}.png"))
        assert np.array_equal(grid[58 * row : 58 * row + 56 : 2, -56::2], Image.open(tmp_path / "outputs/samples.png"))
        assert (grid[58 * row : 58 * row + 56, :100] == 0).sum() > 200, "the row has no label"


def test_it_follows_a_short_schedule_and_its_flags(ddim, tmp_path):
    model = save_script(Tiny(), tmp_path / "m.pt", train_steps=40)
    rows = ddim.json("compare", "--model", model)["rows"]
    assert [row["steps"] for row in rows] == [40, 20, 10, 40, 40, 40]
    assert rows[1]["speedup"] == pytest.approx(rows[0]["seconds"] / rows[1]["seconds"])
    flags = ["--sampler", "ddim,ddpm", "--steps", "7", "--eta", "0.25", "--eta-steps", 3, "--no-full-ddpm"]
    ddim.json("compare", "--model", model, *flags)
    assert settings_in(tmp_path / "outputs/timing.csv") == [("ddim", 7, 0), ("ddpm", 7, 1), ("ddim", 3, 0.25)]
    ddim.refuses("compare", "--model", model, "--steps", 41, status=2, saying="use 1 to 40")


def test_more_quadratic_steps_come_closer_to_the_image_that_they_converge_to(ddim):
    flags = ["--spacing", "quadratic", "--steps", "5,20,100", "--no-full-ddpm", "--eta", 1, "--eta-steps", 1]
    errors = [row["rmse"] for row in ddim.json("compare", *flags, "--count", 4)["rows"][:3]]
    assert errors[0] > 2 * errors[1] > 4 * errors[2]


def test_a_table_of_the_users_own_is_kept(ddim, tmp_path):
    (tmp_path / "timing.csv").write_text("my,own\n")
    ddim.refuses("compare", "--out", ".", saying="--overwrite")
