import numpy as np
import torch
from PIL import Image

from references import draw, generators

FLAGS = ("sample", "--timesteps", "999,600,200", "--count", 2, "--first", 3)


def pixels_of(samples):
    return np.clip(np.round((np.asarray(samples) + 1) * 127.5), 0, 255)[:, 0]


def cells_of(picture, rows, columns):
    """Cells are twice the size, two pixels apart, and end at the lower right corner."""
    padded = np.pad(picture.convert("L"), ((0, 2), (0, 2)))[-58 * rows :, -58 * columns :]
    return padded.reshape(rows, 58, columns, 58)[:, :56:2, :, :56:2].transpose(0, 2, 1, 3)


def test_a_strip_and_an_animation_show_each_state_and_estimate(ddim, tmp_path):
    results = ddim.array(*FLAGS[1:], "--trace", "path.png")
    assert ddim.summary["files"] == ["result.npy", "path.png"]
    assert np.array_equal(results, ddim.array(*FLAGS[1:], "--trace", "path.gif"))
    assert np.array_equal(results, ddim.array(*FLAGS[1:]))

    cells = cells_of(Image.open(tmp_path / "path.png"), 4, 4)
    states, estimates = cells[0::2], cells[1::2]
    assert np.array_equal(states[:, 0], pixels_of(draw(generators(2, first=3), (1, 28, 28))))
    assert np.array_equal(states[:, 3], pixels_of(results))
    # A path that stops early ends at that step's estimate.
    assert np.array_equal(estimates[:, 1], pixels_of(ddim.array(*FLAGS[3:], "--timesteps", "999,600")))
    alpha_bar = torch.cumprod(1 - torch.linspace(1e-4, 0.02, 1000, dtype=torch.float64), 0)[600].item()
    second = ddim.array(*FLAGS[3:], "--timesteps", 999, "--final-alpha-bar", alpha_bar)
    assert np.abs(states[:, 1] - pixels_of(second)).max() <= 1

    animation = Image.open(tmp_path / "path.gif")
    assert animation.n_frames == 4
    animation.seek(1)
    assert np.array_equal(cells_of(animation, 2, 2), [states[:, 1], estimates[:, 1]])


def test_images_that_are_already_there_are_traced_too(ddim, tmp_path):
    for name in ("first.png", "second.png"):
        summary = ddim.json(*FLAGS, "--out", "out/", "--trace", name)
    assert summary["made"] == 0 and (tmp_path / "first.png").read_bytes() == (tmp_path / "second.png").read_bytes()


def test_a_large_run_is_traced_in_part_and_a_wrong_name_is_refused(ddim, tmp_path):
    ddim.json("sample", "--steps", 1, "--count", 20, "--trace", "many.png")
    assert "shows 16 of 20 images" in ddim.stderr
    ddim.json("sample", "--steps", 101, "--count", 1, "--trace", "long.gif")
    assert "at 100 of 101 steps" in ddim.stderr and Image.open(tmp_path / "long.gif").n_frames == 101
    ddim.refuses(*FLAGS, "--trace", "path.mp4", status=2, saying="NAME.gif")
    ddim.refuses(*FLAGS, "--trace", "a.png", "--out", "./a.png", status=2, saying="one file")
