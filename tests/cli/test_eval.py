import gzip
import struct

import numpy as np
import pytest
import scipy.linalg
import torch
from PIL import Image

COUNT = 60


def features_network(channels):
    torch.manual_seed(1)
    return torch.nn.Sequential(
        torch.nn.Conv2d(channels, 4, 3), torch.nn.Tanh(), torch.nn.Flatten(), torch.nn.Linear(96, 7)
    )


def pictures(seed, channels):
    return (np.random.default_rng(seed).random((COUNT, 8, 6, channels)) ** (1 + seed) * 255).astype(np.uint8)


def scipy_distance(network, *sets):
    a, b = (network(torch.from_numpy(s).permute(0, 3, 1, 2) / 127.5 - 1).double().numpy() for s in sets)
    cov_a, cov_b = np.cov(a, rowvar=False), np.cov(b, rowvar=False)
    return np.square(a.mean(0) - b.mean(0)).sum() + np.trace(cov_a + cov_b - 2 * scipy.linalg.sqrtm(cov_a @ cov_b).real)


@pytest.fixture
def distance(ddim, tmp_path):
    """Measures a set against a fixed one, with ddim and with SciPy."""

    def measure(name, same_as, *flags):
        channels = same_as.shape[3]
        torch.jit.script(features_network(channels)).save(tmp_path / "net.pt")
        np.savez(tmp_path / "real.npz", pictures(1, channels))
        found = ddim.json("eval", name, "--features", "net.pt", "--reference", "real.npz", *flags)["frechet_distance"]
        return found, scipy_distance(features_network(channels), same_as, pictures(1, channels))

    return measure


def test_the_distance_agrees_with_scipy(ddim, tmp_path, distance):
    np.savez(tmp_path / "a.npz", pictures(0, 3))
    found, expected = distance("a.npz", pictures(0, 3))
    assert found == pytest.approx(expected, rel=1e-6)
    assert "too few" in ddim.stderr and "repeats" not in ddim.stderr

    random = np.random.default_rng(0)
    a, b = (np.cov(random.normal(size=(200, 200)) @ random.normal(size=(200, 900))) for _ in range(2))
    np.savez(tmp_path / "a.npz", mu=np.zeros(200), sigma=a)
    np.savez_compressed(tmp_path / "b.npz", mu=np.ones(200), sigma=b)
    found = ddim.json("eval", "a.npz", "--reference", "b.npz")["frechet_distance"]
    assert found == pytest.approx(200 + np.trace(a + b - 2 * scipy.linalg.sqrtm(a @ b).real), rel=1e-6)


def idx(grey):
    return struct.pack(">4I", 0x803, *grey.shape[:3]) + grey.tobytes()


ARRAYS = {
    "a.npz": lambda path, grey: np.savez_compressed(path, grey, np.arange(COUNT)),
    "named.npz": lambda path, grey: np.savez(path, images=grey[..., 0]),
    "floats.npy": lambda path, grey: np.save(path, grey.transpose(0, 3, 1, 2) / 127.5 - 1),
    "rgb.npy": lambda path, grey: np.save(path, grey.repeat(3, axis=3)),
    "images-idx3-ubyte": lambda path, grey: path.write_bytes(idx(grey)),
    "images-idx3-ubyte.gz": lambda path, grey: path.write_bytes(gzip.compress(idx(grey))),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_every_form_of_array(tmp_path, distance, name):
    ARRAYS[name](tmp_path / name, pictures(0, 1))
    found, expected = distance(name, pictures(0, 1))
    assert found == pytest.approx(expected, rel=1e-5)


def test_a_folder_as_people_have_them(ddim, tmp_path, distance):
    (tmp_path / "set/more").mkdir(parents=True)
    for stray in ("notes.txt", "._0.png"):
        (tmp_path / "set" / stray).write_text("not a picture")
    stored = []
    for i, picture in enumerate(pictures(0, 3)):
        mode, name = [
            ("RGB", "{}.PNG"),
            ("RGBA", "{}.png"),
            ("P", "more/{}.png"),
            ("L", "{}.png"),
            ("RGB", "{}.JPEG"),
            ("L", "{}.jpg"),
        ][i % 6]
        Image.fromarray(picture).convert(mode).save(tmp_path / "set" / name.format(i))
        stored.append(np.array(Image.open(tmp_path / "set" / name.format(i)).convert("RGB")))
    Image.fromarray(stored[3][..., 0].astype(np.uint16) * 257).save(tmp_path / "set/3.png")
    found, expected = distance("set", np.stack(stored))
    assert found == pytest.approx(expected, rel=1e-4)
    Image.new("L", (5, 5)).save(tmp_path / "set/small.png")
    ddim.refuses("eval", "set", "--features", "net.pt", "--reference", "real.npz", saying="small.png is 5x5")


def test_an_unclear_range_is_asked_for_and_repeats_are_reported(ddim, tmp_path, distance):
    repeated = pictures(0, 1)[np.arange(COUNT) % 40]
    np.save(tmp_path / "a.npy", repeated / 255)
    found, expected = distance("a.npy", repeated, "--range", "0,1")
    assert found == pytest.approx(expected, rel=1e-5) and "20 of the 60 pictures" in ddim.stderr
    ddim.refuses("eval", "a.npy", "--features", "net.pt", "--reference", "real.npz", saying="--range")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "real.npz").read_bytes()[:500])
    ddim.refuses("eval", "cut.npz", saying="cut off")


def test_the_bundled_models_need_no_flags_and_statistics_can_be_kept(ddim, tmp_path):
    flags = ["sample", "--model", "fashion", "--steps", 3, "--count", 24]
    summaries = []
    for out in ("a.npz", "a.npy", "a/"):
        ddim.json(*flags, "--out", out)
        summaries.append(ddim.json("eval", out))
    assert summaries[0] == summaries[1] == summaries[2]
    assert (summaries[0]["features"], summaries[0]["reference_count"]) == ("the fashion classifier", 60000)
    archive = np.load(tmp_path / "a.npz")
    assert np.array_equal(archive["arr_0"][5, ..., 0], Image.open(tmp_path / "a/0-000005.png"))
    assert archive["arr_1"].tolist() == [i % 10 for i in range(24)]

    ddim.json("eval", "a.npz", "--save-statistics", "kept.npz")
    kept = ddim.json("eval", "kept.npz", "--features", "fashion")
    assert kept["frechet_distance"] == pytest.approx(summaries[0]["frechet_distance"], rel=1e-6)
    ddim.refuses("eval", "kept.npz", "--features", "mnist", saying="another network")
