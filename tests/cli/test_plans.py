import json

import numpy as np
import pytest
from diffusers import DPMSolverMultistepScheduler, UniPCMultistepScheduler

from references import Tiny, diffusers_loop, draw, generators, relative_error, save_script


def rmse(a, b):
    return np.sqrt(np.square(a - b).mean()) / 2


@pytest.mark.parametrize(("eta", "algorithm"), [(0, "dpmsolver++"), (1, "sde-dpmsolver++")])
def test_dpm_solver_agrees_with_diffusers(ddim, tmp_path, eta, algorithm):
    tiny, scheduler = Tiny(), DPMSolverMultistepScheduler(algorithm_type=algorithm, timestep_spacing="trailing")
    flags = ["--model", save_script(tiny, tmp_path / "m.pt"), "--clip", "none", "--count", 2, "--steps", 20]
    found = ddim.array(*flags, "--sampler", "dpm++", "--eta", eta)
    assert relative_error(found, diffusers_loop(tiny, scheduler, Tiny.SHAPE, 2, 20)) < 1e-5


def test_unipc_agrees_with_diffusers(ddim, tmp_path):
    tiny, scheduler, x = Tiny(), UniPCMultistepScheduler(timestep_spacing="trailing"), draw(generators(2), Tiny.SHAPE)
    scheduler.set_timesteps(8)
    for t in scheduler.timesteps:
        x = scheduler.step(tiny(x, t.expand(2)), t, x).prev_sample
    flags = ["--model", save_script(tiny, tmp_path / "m.pt"), "--clip", "none", "--count", 2, "--steps", 8]
    assert relative_error(ddim.array(*flags, "--sampler", "unipc"), x) < 1e-5


def test_options_that_a_solver_lacks_are_refused(ddim):
    ddim.refuses("sample", "--sampler", "unipc", "--eta", 1, status=2, saying="adds no noise")
    ddim.refuses("sample", "--sampler", "dpm++", "--clip", "keep", status=2, saying="belong to ddim")
    ddim.refuses("sample", "--plan", "mnist-6", "--steps", 5, status=2, saying="excludes")


def test_a_tuned_plan_beats_unipc_on_noises_it_has_not_seen(ddim, tmp_path):
    summary = ddim.json("tune", "--steps", 6, "--count", 72, "--seed", 5, "--out", "plan.json")
    unseen = ["--seed", 5, "--first", 48, "--count", 24]
    converged = ddim.array(*unseen, "--sampler", "dpm++", "--steps", 100)
    found = ddim.array(*unseen, "--plan", "plan.json")
    assert (ddim.summary["calls"], ddim.summary["timesteps"]) == (6, summary["timesteps"])
    assert rmse(found, converged) == pytest.approx(summary["rmse"]["plan"], rel=1e-4)
    assert summary["rmse"]["plan"] < 0.9 * min(summary["rmse"]["unipc"], summary["rmse"]["ddim"])
    assert np.abs(found).max() <= 1
    ddim.refuses("tune", "--out", "plan.json", saying="--overwrite")

    ddim.refuses("sample", "--plan", "plan.json", "--model", "fashion", saying='another model, "mnist"')
    ddim.refuses("sample", "--plan", "plan.json", "--schedule", "cosine", saying='another "schedule"')
    plan = json.loads((tmp_path / "plan.json").read_text())
    for changes, message in [
        ({"format": 2}, "update ddim"),
        ({"weights": [[1]] * 6}, "1 weights"),
        ({"timesteps": [1, 2, 3, 4]}, "fall"),
    ]:
        (tmp_path / "bad.json").write_text(json.dumps(plan | changes))
        ddim.refuses("sample", "--plan", "bad.json", saying=message)


@pytest.mark.parametrize("name", ["mnist-6", "mnist-10", "fashion-6"])
def test_a_bundled_plan_fits_its_model(ddim, name):
    model, calls = name.split("-")
    assert ddim.json("sample", "--model", model, "--plan", name, "--count", 1)["calls"] == int(calls)


def test_compare_takes_solvers_and_plans_and_measures_them(ddim):
    flags = [
        "--sampler",
        "unipc,dpm++:1",
        "--steps",
        4,
        "--plan",
        "mnist-6",
        "--eta",
        0,
        "--eta-steps",
        2,
        "--count",
        3,
    ]
    rows = ddim.json("compare", *flags, "--no-full-ddpm", "--quality", 40)["rows"]
    assert [(row["sampler"], row["eta"]) for row in rows] == [("unipc", 0), ("dpm++", 1), ("plan", 0), ("ddim", 0)]
    assert rows[1]["rmse"] is None
    converged = ddim.array("--count", 3, "--sampler", "dpm++", "--steps", 100)
    assert rows[2]["rmse"] == pytest.approx(rmse(ddim.array("--count", 3, "--plan", "mnist-6"), converged), rel=1e-4)
    ddim.array("--count", 40, "--sampler", "dpm++", "--eta", 1, "--steps", 4)
    assert rows[1]["frechet_distance"] == pytest.approx(ddim.json("eval", "result.npy")["frechet_distance"])
