import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, DDPMScheduler

from benchmarking.models import bundled_unet
from references import Tiny, diffusers_loop, draw, generators, save_script

DIGIT = (1, 28, 28)


@pytest.mark.parametrize("engine", ["tuned", "libtorch"])
def test_fifty_steps_agree_with_diffusers(ddim, engine):
    unet = bundled_unet("mnist")
    expected = diffusers_loop(lambda x, t: unet(x, t).sample, DDIMScheduler(), DIGIT, 4, 50, seed=7)
    found = ddim.array("--seed", 7, "--count", 4, "--spacing", "leading", "--clip", "keep", "--engine", engine)
    assert (ddim.summary["engine"], ddim.summary["calls"]) == (engine, 50)
    assert np.abs(found - expected).max() <= 1e-3


@pytest.mark.parametrize("precision", ["float32", "fast"])
def test_an_image_does_not_depend_on_count_batch_or_threads(ddim, precision):
    flags = ["--steps", 4, "--eta", 0.7, "--precision", precision]
    whole = ddim.array(*flags, "--count", 11)
    for first, count, batch, threads in [(0, 1, 1, 1), (10, 1, 8, 2), (3, 7, 2, 3), (2, 9, 9, 1), (4, 3, 5, 8)]:
        part = ddim.array(*flags, "--first", first, "--count", count, "--batch", batch, "--threads", threads)
        assert part.tobytes() == whole[first : first + count].tobytes()


SCHEDULERS = [
    ("--eta 0.6", DDIMScheduler(timestep_spacing="trailing"), {"eta": 0.6, "use_clipped_model_output": True}),
    (
        "--eta 1 --clip none --prediction v",
        DDIMScheduler(timestep_spacing="trailing", clip_sample=False, prediction_type="v_prediction"),
        {"eta": 1},
    ),
    ("--sampler ddpm --spacing leading", DDPMScheduler(), {}),
    ("--sampler ddpm --spacing leading --variance beta", DDPMScheduler(variance_type="fixed_large"), {}),
    (
        "--sampler ddpm --spacing leading --schedule sigmoid --prediction x0",
        DDPMScheduler(beta_schedule="sigmoid", prediction_type="sample"),
        {},
    ),
    ("--spacing leading --clip keep --schedule cosine", DDIMScheduler(beta_schedule="squaredcos_cap_v2"), {}),
    (
        "--clip keep --schedule scaled-linear --beta-start 0.00085 --beta-end 0.012"
        " --zero-terminal-snr --prediction v --eta 0.5",
        DDIMScheduler(
            1000,
            0.00085,
            0.012,
            "scaled_linear",
            prediction_type="v_prediction",
            timestep_spacing="trailing",
            rescale_betas_zero_snr=True,
        ),
        {"eta": 0.5},
    ),
]


@pytest.mark.parametrize(("flags", "scheduler", "options"), SCHEDULERS, ids=[row[0] for row in SCHEDULERS])
def test_settings_agree_with_diffusers(ddim, tmp_path, flags, scheduler, options):
    tiny = Tiny()
    found = ddim.array("--model", save_script(tiny, tmp_path / "m.pt"), "--steps", 20, "--count", 3, *flags.split())
    np.testing.assert_allclose(found, diffusers_loop(tiny, scheduler, Tiny.SHAPE, 3, 20, **options), atol=2e-4)


def test_ddpm_visits_every_timestep_and_timesteps_are_any_subsequence(ddim, tmp_path):
    model = save_script(Tiny(), tmp_path / "m.pt", train_steps=30)
    assert ddim.json("sample", "--model", model, "--sampler", "ddpm")["timesteps"] == list(range(29, -1, -1))
    assert ddim.json("sample", "--model", model)["calls"] == 30
    assert ddim.json("sample", "--model", model, "--timesteps", "3, 29,010")["timesteps"] == [29, 10, 3]


SAVED_AS = {
    "float32": lambda x: x,
    "float64": lambda x: x.astype(np.float64),
    "big-endian": lambda x: x.astype(">f4"),
    "Fortran order": np.asfortranarray,
}


@pytest.mark.parametrize("convert", SAVED_AS.values(), ids=SAVED_AS)
def test_given_noise_replaces_only_the_start(ddim, tmp_path, convert):
    flags = ["--model", save_script(Tiny(), tmp_path / "m.pt"), "--steps", 5, "--eta", 1, "--seed", 3]
    np.save(tmp_path / "z.npy", convert(draw(generators(5, seed=3), Tiny.SHAPE).numpy()))
    assert np.array_equal(ddim.array(*flags, "--noise", "z.npy", "--first", 1), ddim.array(*flags, "--count", 5)[1:])


def test_a_file_without_its_record_runs_with_flags_and_says_what_was_assumed(ddim, tmp_path):
    tiny = Tiny()
    torch.jit.script(tiny).save(tmp_path / "bare.pt")
    ddim.refuses("sample", "--model", "bare.pt", "--shape", "3x8x6", status=2, saying="--train-steps, --schedule")
    betas = np.linspace(1e-3, 0.1, 60)
    np.save(tmp_path / "betas.npy", betas)
    flags = ["--shape", "3x8x6", "--schedule", "betas.npy", "--steps", 6, "--spacing", "leading", "--clip", "keep"]
    found = ddim.array("--model", "bare.pt", *flags, "--count", 2)
    assert "assuming --prediction eps --range -1,1" in ddim.stderr
    np.testing.assert_allclose(
        found, diffusers_loop(tiny, DDIMScheduler(60, trained_betas=betas), Tiny.SHAPE, 2, 6), atol=1e-4
    )
