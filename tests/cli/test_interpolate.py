import numpy as np
import pytest
from PIL import Image, ImageSequence
from scipy.spatial import geometric_slerp

from references import Tiny, draw, generators, relative_error, save_script

QUICK = ("--steps", 4)


def test_the_frames_are_the_samples_of_latents_on_the_sphere(ddim, tmp_path):
    ddim.json("interpolate", 3, "9:2", "--frames", 5, *QUICK, "--out", "walk.npy")
    walk = np.load(tmp_path / "walk.npy")
    assert np.array_equal(walk[:1], ddim.array(*QUICK, "--seed", 3, "--count", 1))
    assert np.array_equal(walk[4:], ddim.array(*QUICK, "--seed", 9, "--first", 2, "--count", 1))

    ends = draw(generators(1, 3) + generators(1, 9, 2), (784,)).double().numpy()
    units = ends / np.linalg.norm(ends, axis=1, keepdims=True)
    shares = np.linalg.lstsq(units.T, geometric_slerp(*units, np.linspace(0, 1, 5)).T)[0]
    np.save(tmp_path / "z.npy", (shares.T @ ends).reshape(5, 1, 28, 28))
    assert relative_error(walk, ddim.array(*QUICK, "--noise", "z.npy")) < 1e-4


def test_a_picture_is_an_end_too(ddim, tmp_path):
    ddim.json("sample", *QUICK, "--count", 1, "--out", "a.png")
    ddim.json("reconstruct", "a.png", *QUICK, "--out", "a.npy")
    for ends, frame in [(("a.png", 5), 0), ((5, "a.png"), 2), (("a.png", "a.png"), 1)]:
        ddim.json("interpolate", *ends, "--frames", 3, *QUICK, "--out", "walk.npy", "--overwrite")
        assert np.allclose(np.load(tmp_path / "walk.npy")[frame], np.load(tmp_path / "a.npy")[0], atol=1e-6)


@pytest.mark.parametrize("colour", [False, True])
def test_a_strip_a_folder_and_an_animation_show_the_same_frames(ddim, tmp_path, colour):
    model = save_script(Tiny(), tmp_path / "m.pt") if colour else "mnist"
    for out in ("walk.png", "walk/", "walk.GIF", "walk.GIF"):
        ddim.json("interpolate", 1, 2, *QUICK, "--model", model, "--out", out)
    frames = np.stack([Image.open(path).convert("RGB") for path in sorted((tmp_path / "walk").iterdir())])
    strip, width = np.array(Image.open(tmp_path / "walk.png").convert("RGB")), frames.shape[2]
    assert np.array_equal([strip[:, i * (width + 2) :][:, :width] for i in range(9)], frames)
    animation = Image.open(tmp_path / "walk.GIF")
    assert animation.info["loop"] == 0
    shown = np.stack([frame.convert("RGB") for frame in ImageSequence.Iterator(animation)])
    assert np.abs(shown.astype(int) - frames).max() <= (7 if colour else 0)
    assert ddim.json("info", "walk.GIF")["settings"]["frames"] == 9


def test_every_frame_has_one_class_and_no_fresh_noise(ddim, tmp_path):
    ddim.json("interpolate", "0:3", 1, *QUICK, "--model", "fashion", "--out", "walk.npz")
    assert list(np.load(tmp_path / "walk.npz")["arr_1"]) == [3] * 9
    ddim.refuses("interpolate", 1, 2, "--model", "fashion", "--class", "1,2", status=2, saying="just one")
    ddim.refuses("interpolate", 1, 2, "--eta", 1, status=2, saying="eta 0")
    ddim.refuses("interpolate", 1, 2**32, status=2, saying="a seed")
    ddim.refuses("interpolate", 1, "walk.npz", status=2, saying="holds 9 pictures")
    Image.new("L", (4, 4)).save(tmp_path / "mine.gif")
    ddim.refuses("interpolate", 1, 2, "--out", "mine.gif", saying="--overwrite")
