import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL, DDIMScheduler
from PIL import Image

import export
from benchmarking.models import bundled_unet
from references import Tiny, diffusers_loop, relative_error, save_script

TRAILING = {"timestep_spacing": "trailing"}


def test_guidance_matches_a_reference_loop(ddim):
    unet, labels = bundled_unet("fashion"), torch.arange(10)

    def guided(x, t):
        null = unet(x, t, torch.full((10,), 10)).sample
        return null + 3 * (unet(x, t, labels).sample - null)

    scheduler = DDIMScheduler(beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction", **TRAILING)
    expected = diffusers_loop(guided, scheduler, (1, 28, 28), 10, 20, use_clipped_model_output=True)
    flags = ["--model", "fashion", "--guidance", 3, "--steps", 20]
    found = ddim.array(*flags, "--class", "all", "--count", 10)
    assert np.abs(found - expected).max() < 1e-3
    assert np.array_equal(ddim.array(*flags, "--class", "bag, ankle_boot", "--first", 8, "--count", 2), found[8:])


def test_an_unknown_class_is_refused_with_the_known_ones(ddim):
    for name in ("hat", "11", "-1"):
        ddim.refuses("sample", "--model", "fashion", "--class", name, status=2, saying="T-shirt, Trouser")


class Labelled(torch.nn.Module):
    def forward(self, x, t, y):
        return x


def test_names_with_commas_and_doubled_names(ddim, tmp_path):
    names = '"tench, Tinca tinca", crane, crane, cat, dog, "cat, dog", Cat'
    torch.jit.script(Labelled()).save(tmp_path / "bare.pt")
    training = ["--shape", "1x2x2", "--train-steps", "5", "--schedule", "linear", "--classes", names]
    assert export.main([str(tmp_path / "bare.pt"), str(tmp_path / "m.pt"), *training]) == 0
    flags = ["sample", "--model", "m.pt", "--class"]
    assert ddim.json(*flags, "dog,tench, tinca tinca,Cat,cat,5")["class"] == [4, 0, 6, 3, 5]
    ddim.refuses(*flags, "crane", status=2, saying="classes 1 and 2 are both called crane")
    ddim.refuses(*flags, "cat,dog", status=2, saying="one class and also several")


class Policy(torch.nn.Module):
    """Denoises a run of actions, given an observation and a goal."""

    def __init__(self):
        super().__init__()
        self.first, self.last = torch.nn.Conv1d(2, 16, 5, padding=2), torch.nn.Conv1d(16, 2, 1)
        self.observe, self.goals = torch.nn.Linear(5, 16), torch.nn.Embedding(4, 16)

    def forward(self, x, t, observation, goal):
        h = self.first(x) + (self.observe(observation) * self.goals(goal) + t[:, None] / 1000)[..., None]
        return self.last(torch.nn.functional.mish(h))


def test_signals_with_conditions_go_to_an_array_unclamped(ddim, tmp_path):
    policy, observations, goal = Policy(), torch.randn(5, 5), torch.tensor([3])
    np.save(tmp_path / "observations.npy", observations.double())
    np.save(tmp_path / "goal.npy", goal.int())
    flags = ["--model", save_script(policy, tmp_path / "m.pt", shape=[2, 11]), "--steps", 10]
    ddim.refuses("sample", *flags, status=2, saying="--condition")
    flags += ["--condition", "observations.npy", "--condition", "goal.npy"]
    ddim.refuses("sample", *flags, status=2, saying="NAME.npy")
    scheduler = DDIMScheduler(clip_sample=False, **TRAILING)
    expected = diffusers_loop(lambda x, t: policy(x, t, observations, goal), scheduler, (2, 11), 5, 10)
    assert relative_error(ddim.array(*flags), expected) < 1e-5
    assert ddim.summary["engine"] == "tuned"


@pytest.mark.parametrize("engine", ["tuned", "libtorch"])
def test_guidance_moves_away_from_a_negative_condition(ddim, tmp_path, engine):
    policy, seen, blank, goal = Policy(), torch.randn(5, 5), torch.randn(1, 5), torch.tensor([3])
    for name, array in {"seen": seen, "blank": blank, "goal": goal}.items():
        np.save(tmp_path / f"{name}.npy", array)

    def guided(x, t):
        negative = policy(x, t, blank, goal)
        return negative + 2.5 * (policy(x, t, seen, goal) - negative)

    flags = ["--model", save_script(policy, tmp_path / "m.pt", shape=[2, 11]), "--steps", 10, "--engine", engine]
    flags += ["--condition", "seen.npy", "--condition", "goal.npy"]
    negative = ["--negative-condition", "blank.npy", "--negative-condition", "goal.npy"]
    expected = diffusers_loop(guided, DDIMScheduler(clip_sample=False, **TRAILING), (2, 11), 5, 10)
    assert relative_error(ddim.array(*flags, *negative, "--guidance", 2.5), expected) < 1e-5
    (tmp_path / "result.npy").rename(tmp_path / "all.npy")
    (tmp_path / "result.npy.json").rename(tmp_path / "all.npy.json")
    assert relative_error(ddim.array("--from", "all.npy", "--first", 3, "--count", 2), expected[3:]) < 1e-5
    ddim.json("sample", "--from", "all.npy", "--shard", "1/2", "--out", "part.npy")
    assert relative_error(np.load(tmp_path / "part.1-of-2.npy"), expected[2:]) < 1e-5

    sample = ["sample", *flags, "--out", "all.npy"]
    ddim.refuses(*sample, *negative, status=2, saying="--negative-condition needs --guidance")
    ddim.refuses(*sample, "--guidance", 2.5, status=2, saying="give --negative-condition")
    ddim.refuses(*sample, "--guidance", 2.5, *negative[:2], status=2, saying="for each of --condition")
    other = ["--negative-condition", "seen.npy", *negative[2:]]
    ddim.refuses(*sample, "--guidance", 2.5, *other, saying="was made with negative_conditions")


@pytest.mark.parametrize(("kind", "scale"), [("float", 1), ("rescaled", 4)])
def test_float_timesteps(ddim, tmp_path, kind, scale):
    class WantsFloats(Tiny):
        def forward(self, x, t):
            return x * torch.linalg.vector_norm(t[:, None], dim=1).view(-1, 1, 1, 1)

    x = torch.randn(2, *Tiny.SHAPE)
    model = save_script(
        torch.jit.trace(WantsFloats(), (x, torch.ones(2))), tmp_path / "m.pt", train_steps=250, timestep_input=kind
    )
    assert relative_error(ddim.answer(model, x, 9), x * 9 * scale) < 1e-6


def test_a_decoder_turns_latents_into_pictures(ddim, tmp_path):
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
    vae = AutoencoderKL(
        block_out_channels=(16, 16), latent_channels=3, norm_num_groups=4, sample_size=16, **blocks
    ).eval()
    vae.save_pretrained(tmp_path / "vae")
    assert export.main([str(tmp_path / "vae"), str(tmp_path / "vae.pt")]) == 0
    flags = ["--model", save_script(Tiny(), tmp_path / "m.pt"), "--steps", 4, "--count", 3]
    latents = torch.from_numpy(ddim.array(*flags, "--clip", "none"))
    expected = vae.decode(latents / vae.config.scaling_factor).sample
    assert relative_error(ddim.array(*flags, "--decoder", "vae.pt"), expected) < 1e-4
    assert ddim.stderr == ""
    ddim.json("sample", *flags, "--decoder", "vae.pt", "--out", "out/")
    assert Image.open(tmp_path / "out/0-000002.png").size == (12, 16)
