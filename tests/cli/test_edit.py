import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler
from PIL import Image, ImageDraw

from benchmarking import ROOT
from references import Tiny, draw, generators, relative_error, save_script


def test_a_variation_is_diffusers_image_to_image(ddim, tmp_path):
    network, original = Tiny(), torch.rand(1, *Tiny.SHAPE) * 2 - 1
    np.save(tmp_path / "x.npy", original[0].numpy())
    flags = ["--model", save_script(network, tmp_path / "m.pt"), "--steps", 10, "--seed", 4, "--eta", 0.5]
    assert ddim.json("edit", "x.npy", *flags, "--count", 3, "--out", "out.npy")["calls"] == 6

    scheduler, streams = DDIMScheduler(timestep_spacing="trailing"), generators(3, 4)
    scheduler.set_timesteps(10)
    x = scheduler.add_noise(original, draw(streams, Tiny.SHAPE), scheduler.timesteps[4])
    for t in scheduler.timesteps[4:]:
        x = scheduler.step(network(x, t.expand(3)), t, x, 0.5, True, streams).prev_sample
    assert relative_error(np.load(tmp_path / "out.npy"), x) < 1e-4


@pytest.mark.parametrize("flags", [[], ["--eta", 1, "--strength", 0.5], ["--sampler", "unipc"], ["--clip", "none"]])
def test_pixels_outside_the_mask_stay_exactly(ddim, tmp_path, flags):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 6, 3), np.uint8)
    mask = np.random.default_rng(1).random((8, 6)) < 0.5
    Image.fromarray(pixels).save(tmp_path / "in.png")
    Image.fromarray(mask).save(tmp_path / "mask.png")
    model = save_script(Tiny(), tmp_path / "m.pt", threshold={"quantile": 0.9, "limit": 2})
    ddim.json("edit", "in.png", "--mask", "mask.png", "--model", model, "--steps", 6, *flags)
    edited = np.array(Image.open(tmp_path / "outputs/edited.png"))
    assert np.array_equal(edited[~mask], pixels[~mask])
    assert (edited[mask] != pixels[mask]).mean() > 0.9


def test_what_is_under_the_mask_does_not_show_through(ddim, tmp_path):
    mask = np.zeros((28, 28), np.uint8)
    mask[14:] = 255
    Image.fromarray(mask).save(tmp_path / "mask.png")
    Image.new("L", (28, 28)).save(tmp_path / "black.png")
    for name in ("mask", "black"):
        ddim.json("edit", f"{name}.png", "--mask", "mask.png", "--steps", 3, "--out", f"{name}.npy")
    assert np.array_equal(np.load(tmp_path / "mask.npy"), np.load(tmp_path / "black.npy"))
    ddim.refuses("edit", "mask.png", "--mask", "black.png", saying="black.png has no white")


@pytest.mark.parametrize("zoom", [1, 5])
def test_a_mask_may_be_erased_from_the_picture_or_painted_on_a_clear_layer(ddim, tmp_path, zoom):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (28, 28, 3), np.uint8))
    picture = picture.resize((28 * zoom, 28 * zoom))
    picture.save(tmp_path / "in.png")

    def save(background, colour):
        mask = background.convert("RGBA") if background is picture else Image.new("RGBA", picture.size, background)
        ImageDraw.Draw(mask).rectangle([0, 18 * zoom, 28 * zoom, 28 * zoom], colour)
        mask.save(tmp_path / "mask.png")
        return ["edit", "in.png", "--mask", "mask.png", "--steps", 2, "--refine", 0]

    def edited(background, colour):
        ddim.json(*save(background, colour), "--out", "out.npy", "--overwrite")
        return np.load(tmp_path / "out.npy")

    expected, clear = edited("black", "white"), (0, 0, 0, 0)
    assert np.array_equal(edited(picture, clear), expected) and "was erased" in ddim.stderr
    for layer, paint in [(clear, "black"), (clear, "white"), ((255, 255, 255, 0), (255, 0, 0, 100))]:
        assert np.array_equal(edited(layer, paint), expected) and "was painted" in ddim.stderr
    ddim.refuses(*save("black", clear), saying="either part may be the one to repaint")


def test_a_change_of_class_is_invert_and_then_sample(ddim, tmp_path):
    model = ["--model", "fashion", "--steps", 10]
    ddim.json("sample", *model, "--class", "trouser", "--count", 2, "--guidance", 2, "--out", "in/")
    ddim.json("invert", "in", *model, "--class", "trouser", "--refine", 0, "--out", "z.npy")
    target = [*model, "--class", "dress"]
    ddim.json("edit", "in", *target, "--source-class", "trouser", "--out", "dress.npy")
    assert np.array_equal(np.load(tmp_path / "dress.npy"), ddim.array(*target, "--guidance", 3, "--noise", "z.npy"))

    features = torch.jit.load(ROOT / "models/quality/fashion.pt")
    classes = [ddim.array(*model, "--class", name, "--count", 8, "--seed", 1) for name in ("trouser", "dress")]
    centres = torch.stack([features(torch.from_numpy(samples)).mean(0) for samples in classes])
    distances = torch.cdist(features(torch.from_numpy(np.load(tmp_path / "dress.npy"))), centres)
    assert distances.argmin(1).tolist() == [1, 1]


def test_the_classes_that_it_takes(ddim, tmp_path):
    Image.new("L", (28, 28)).save(tmp_path / "in.png")
    edit = ["edit", "in.png", "--model", "fashion", "--steps", 2]
    assert ddim.json(*edit)["class"] == [10]
    assert ddim.json(*edit, "--class", "all")["count"] == 10
    assert ddim.json(*edit, "--source-class", 1, "--class", 2, "--guidance", 1)["guidance"] == 1
    ddim.refuses(*edit, "--source-class", 1, status=2, saying="needs --class")
    ddim.refuses(*edit, "--refine", 2, status=2, saying="--refine belongs")
    ddim.refuses("edit", "in.png", "--source-class", 1, "--class", 2, status=2, saying="takes 2 inputs")
