"""What a diffusers scheduler's config says, read from a folder and from its export."""

import json
import shlex

import diffusers
import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, DDPMScheduler, UNet2DModel

import export
from networks import randomised
from references import SMALL_UNET, Tiny, diffusers_loop, relative_error, save_script


def save_both(folder, scheduler, without=(), channels=3, **changes):
    unet = randomised(UNet2DModel(**SMALL_UNET, in_channels=channels, out_channels=channels))
    unet.conv_out.weight *= 0.1  # A random network at full strength would amplify every rounding.
    unet.save_pretrained(folder / "m")
    config = {key: value for key, value in json.loads(scheduler.to_json_string()).items() if key not in without}
    (folder / "m/scheduler_config.json").write_text(json.dumps(config | changes))
    assert export.main([str(folder / "m"), str(folder / "m.pt")]) == 0
    return unet


def test_a_clamp_that_the_model_states_holds_for_samples_that_are_not_pictures(ddim, tmp_path):
    scheduler = DDIMScheduler(timestep_spacing="trailing")
    unet = save_both(tmp_path, scheduler, channels=2)
    expected = diffusers_loop(
        lambda x, t: unet(x, t).sample, scheduler, (2, 8, 8), 2, 10, use_clipped_model_output=True
    )
    for model in ("m", "m.pt"):
        assert relative_error(ddim.array("--model", model, "--count", 2, "--steps", 10), expected) < 1e-4


@pytest.mark.parametrize(
    ("record", "clamped"),
    [({"format": 1, "clip": True}, False), ({"format": 2}, False), ({"format": 2, "clip": True}, True)],
)
def test_info_says_what_sampling_does_with_latents(ddim, tmp_path, record, clamped):
    save_script(Tiny(), tmp_path / "stored.pt", latent=True, **record)
    assert export.main([str(tmp_path / "stored.pt"), str(tmp_path / "again.pt")]) == 0
    for model in ("stored.pt", "again.pt"):
        assert (np.abs(ddim.array("--model", model, "--steps", 2)).max() == 1) == clamped
        assert ("not clamped" not in ddim.run("info", model).stdout) == clamped


@pytest.mark.parametrize(
    ("kind", "clip"),
    [("DDPMScheduler", "rederive"), ("PNDMScheduler", "none"), ("DPMSolverMultistepScheduler", "none")],
)
def test_without_clip_sample_the_class_decides(ddim, tmp_path, kind, clip):
    save_both(tmp_path, getattr(diffusers, kind)(), without=["clip_sample"])
    for model in ("m", "m.pt"):
        assert ddim.json("sample", "--model", model, "--steps", 1, "--count", 1)["clip"] == clip


@pytest.mark.parametrize(
    "changes",
    [
        {"timestep_type": "continuous", "prediction_type": "v_prediction"},
        {"snr_shift_scale": 3.0},
        {"use_flow_sigmas": True},
        {"clip_sample_range": float("inf")},
    ],
    ids=str,
)
def test_what_would_change_the_images_is_refused_by_name(ddim, tmp_path, changes):
    save_both(tmp_path, diffusers.EulerDiscreteScheduler(), **changes)
    for model in ("m", "m.pt"):
        ddim.refuses("sample", "--model", model, saying=next(iter(changes)))


def test_an_export_may_replace_a_schedule_that_is_not_implemented(ddim, tmp_path):
    save_both(tmp_path, DDPMScheduler(200, prediction_type="sample"), beta_schedule="laplace")
    assert export.main([str(tmp_path / "m"), str(tmp_path / "own.pt"), "--schedule", "cosine"]) == 0
    training = ddim.json("info", "own.pt")["training"]
    assert [training[key] for key in ("schedule", "train_steps", "prediction")] == ["cosine", 200, "x0"]


@pytest.mark.parametrize("spacing", ["linspace", "trailing"])
def test_info_prints_no_flags_where_none_give_diffusers_images(ddim, tmp_path, spacing):
    scheduler = DDPMScheduler(120, timestep_spacing=spacing)
    unet = save_both(tmp_path, scheduler)
    (flags,) = ddim.json("info", "m")["diffusers_flags"]
    assert "DDIMScheduler" in ddim.stderr
    expected = diffusers_loop(lambda x, t: unet(x, t).sample, scheduler, (3, 8, 8), 1, 120)
    assert relative_error(ddim.array("--model", "m", "--count", 1, *shlex.split(flags)), expected) < 1e-3
    assert torch.equal(scheduler.timesteps, torch.tensor(ddim.summary["timesteps"]))
