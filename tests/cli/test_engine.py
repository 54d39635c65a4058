import os

import numpy as np
import pytest
import torch

from networks import Classic, Modern, randomised
from references import Tiny, relative_error, save_script


def tuned_share(profile):
    return sum(layer["flops"] for layer in profile if layer["tuned"]) / sum(layer["flops"] for layer in profile)


@pytest.mark.parametrize(("kind", "scripted"), [(Classic, False), (Classic, True), (Modern, False)])
def test_networks_it_has_never_met_run_tuned(ddim, tmp_path, kind, scripted):
    network, x, t = randomised(kind()), torch.randn(3, *kind.SHAPE), torch.full((3,), 321)
    model = save_script(
        network if scripted else torch.jit.trace(network, (x[:2], t[:2] * 0)), tmp_path / "m.pt", shape=kind.SHAPE
    )
    found = ddim.answer(model, x, 321, "--profile")
    assert ddim.summary["engine"] == "tuned", ddim.stderr
    assert tuned_share(ddim.summary["profile"]) > 0.98
    assert relative_error(found, network(x, t)) < 2e-5
    assert np.array_equal(ddim.answer(model, x, 321, "--threads", 5, "--batch", 1), found)
    assert relative_error(ddim.answer(model, x, 321, "--precision", "fast"), found) < 5e-3


class Branching(Tiny):
    def forward(self, x, t):
        h = self.first(x)
        return self.last(h.relu() if bool(t[0] > 700) else h.tanh())


class Listing(Tiny):
    def forward(self, x, t):
        steps: list[int] = t.tolist()
        return self.last(self.first(x)) * (2 if steps[0] > 700 else 1)


@pytest.mark.parametrize("kind", [Branching, Listing])
def test_a_network_that_branches_on_values_runs_in_libtorch(ddim, tmp_path, kind):
    network, x = kind(), torch.randn(3, *Tiny.SHAPE)
    found = ddim.answer(save_script(network, tmp_path / "m.pt"), x, 900)
    assert ddim.summary["engine"] == "libtorch" and "runs in LibTorch" in ddim.stderr
    assert relative_error(found, network(x, torch.full((3,), 900))) < 1e-5


class FrozenBatch(Tiny):
    def forward(self, x, t):
        count = len(x)
        h = self.first(x).view(count, 12, -1)
        return self.last((h - h.mean(2, keepdim=True) + t.view(count, -1, 1) / 1000).view(-1, 12, 8, 6))


@pytest.mark.parametrize("engine", ["tuned", "libtorch"])
@pytest.mark.parametrize("traced_with", [1, 4])
def test_a_trace_with_its_batch_size_frozen_in_serves_any_count(ddim, tmp_path, traced_with, engine):
    network, x, t = FrozenBatch(), torch.randn(7, *Tiny.SHAPE), torch.full((7,), 40)
    model = save_script(torch.jit.trace(network, (x[:traced_with], t[:traced_with])), tmp_path / "m.pt")
    assert relative_error(ddim.answer(model, x, 40, "--engine", engine), network(x, t)) < 1e-5


class ScalesWholeNumbers(Tiny):
    def forward(self, x, t):
        return self.last(self.first(x) + (t * 0.01).view(-1, 1, 1, 1) * torch.exp(torch.arange(6) * -0.3))


@pytest.mark.parametrize("engine", ["tuned", "libtorch"])
def test_a_number_in_a_trace_keeps_its_products_in_float32(ddim, tmp_path, engine):
    network, x, t = ScalesWholeNumbers(), torch.randn(2, *Tiny.SHAPE), torch.full((2,), 40)
    model = save_script(torch.jit.trace(network, (x, t)), tmp_path / "m.pt")
    assert relative_error(ddim.answer(model, x, 40, "--engine", engine), network(x, t)) < 1e-5
    assert ddim.summary["engine"] == engine


class FrozenDevice(Tiny):
    def forward(self, x, t):
        ramp = torch.arange(6, device=torch.device("cuda:0")) + torch.ones(6).to("cuda")
        return self.last(self.first(x)) * ramp, t


@pytest.mark.parametrize("engine", ["tuned", "libtorch"])
def test_a_frozen_device_and_a_tuple_answer_are_handled(ddim, tmp_path, engine):
    network, x = FrozenDevice(), torch.randn(2, *Tiny.SHAPE)
    found = ddim.answer(save_script(network, tmp_path / "m.pt"), x, 5, "--engine", engine)
    assert ddim.summary["engine"] == engine
    assert relative_error(found, network.last(network.first(x)) * torch.arange(1, 7)) < 1e-5


@pytest.mark.parametrize("engine", ["tuned", "libtorch"])
@pytest.mark.parametrize("traced", [False, True])
def test_a_module_saved_in_training_mode_is_run_for_inference(ddim, tmp_path, traced, engine):
    network, x, t = Tiny(), torch.randn(2, *Tiny.SHAPE), torch.full((2,), 5)
    norms = [torch.nn.BatchNorm2d(12), torch.nn.InstanceNorm2d(12, track_running_stats=True)]
    network.first = torch.nn.Sequential(network.first, torch.nn.Dropout(0.5), *norms, torch.nn.Dropout2d(0.5))
    script = torch.jit.trace(network.train(), (x, t), check_trace=False) if traced else network.train()
    found = ddim.answer(save_script(script, tmp_path / "m.pt"), x, 5, "--engine", engine)
    assert relative_error(found, network.eval()(x, t)) < 1e-5
    assert ddim.summary["engine"] == engine and ("traced in training mode" in ddim.stderr) == traced


class AdaptiveNorm(Tiny):
    """An instance norm that is spelt as a batch norm in training mode."""

    def forward(self, x, t):
        h = self.first(x)
        ones = torch.ones(12).repeat(x.shape[0])
        normalised = torch.nn.functional.batch_norm(h.view(1, -1, 8, 6), ones * 0, ones, training=True)
        return self.last(torch.nn.functional.batch_norm(normalised.relu(), None, None, training=True).view(h.shape))


@pytest.mark.parametrize("engine", ["tuned", "libtorch"])
def test_a_batch_norm_without_statistics_is_refused_if_it_mixes_images(ddim, tmp_path, engine):
    network, x, t = Tiny(), torch.randn(2, *Tiny.SHAPE), torch.full((2,), 5)
    network.first = torch.nn.Sequential(network.first, torch.nn.BatchNorm2d(12, track_running_stats=False))
    for script in (network, torch.jit.trace(network, (x, t))):
        model = save_script(script, tmp_path / "m.pt")
        ddim.refuses("sample", "--model", model, "--engine", engine, saying="BatchNorm without stored statistics")
    network = AdaptiveNorm()
    model = save_script(torch.jit.trace(network, (x, t)), tmp_path / "m.pt")
    assert relative_error(ddim.answer(model, x, 5, "--engine", engine), network(x, t)) < 1e-5


class ByTable(Tiny):
    def __init__(self, spelling):
        super().__init__()
        self.spelling = spelling
        self.register_buffer("table", torch.randn(1000))

    def forward(self, x, t, y):
        return super().forward(self.spelling(self, x, t, y), t)


def joined_into_a_buffer(network, x, t, y):
    buffer = torch.empty(1, 6, 8, 6)
    torch.cat([x, x * 2], 1, out=buffer)
    return x + (buffer[:, :3] * buffer[:, 3:]) * (t <= 300).view(-1, 1, 1, 1)


SPELLINGS = {
    "narrow by t": lambda network, x, t, y: x * network.table.narrow(0, t[0], 1),
    "narrow by the label": lambda network, x, t, y: x * network.table.narrow(0, y[0], 1),
    "one-hot": lambda network, x, t, y: x * (torch.nn.functional.one_hot(y, 10).float() @ network.table[:10]),
    "out=": joined_into_a_buffer,
}


@pytest.mark.parametrize("spelling", SPELLINGS.values(), ids=SPELLINGS)
def test_nothing_that_depends_on_the_timestep_or_label_is_frozen(ddim, tmp_path, spelling):
    network, x = ByTable(spelling), torch.randn(1, *Tiny.SHAPE)
    script = torch.jit.trace(network, (x, torch.tensor([500]), torch.tensor([0])), check_trace=False)
    found = ddim.answer(save_script(script, tmp_path / "m.pt", classes=10), x, 100, "--class", 7)
    assert ddim.summary["engine"] == "tuned", ddim.stderr
    assert relative_error(found, network(x, torch.tensor([100]), torch.tensor([7]))) < 1e-5


class Outlier(torch.nn.Module):
    """One channel is huge at one end of the schedule, and has small weights."""

    def __init__(self, taps, start, end):
        super().__init__()
        self.start, self.end = start, end
        self.first, self.last = torch.nn.Conv2d(3, 64, 3, padding=1), torch.nn.Conv2d(64, 3, 3, padding=1)
        self.before, self.after = (torch.nn.Conv2d(64, 64, 3, padding=1) for _ in range(2))
        self.middle = torch.nn.Conv2d(64, 64, taps, padding=taps // 2)
        self.middle.weight[:, 0] *= 1e-3
        self.register_buffer("spike", 3000 * torch.eye(64)[0].view(1, 64, 1, 1))

    def forward(self, x, t):
        h = self.before(self.first(x)) + self.spike * ((t >= self.start) & (t < self.end)).view(-1, 1, 1, 1)
        return self.last(self.after(torch.nn.functional.group_norm(self.middle(h), 64)))


@pytest.mark.parametrize(("taps", "start", "end"), [(3, 0, 120), (1, 0, 120), (3, 900, 1000), (3, 200, 300)])
def test_a_layer_that_16_bits_cannot_serve_stays_in_float32(ddim, tmp_path, taps, start, end):
    network, x = Outlier(taps, start, end), torch.randn(2, *Tiny.SHAPE)
    found = ddim.answer(save_script(network, tmp_path / "m.pt"), x, start + 50, "--precision", "fast", "--profile")
    assert relative_error(found, network(x, torch.full((2,), start + 50))) < 5e-3
    if ddim.summary["instruction_set"].startswith("AVX"):
        assert "cannot serve 1 of the model's 5 layers" in ddim.stderr
        assert sum(layer["count"] for layer in ddim.summary["profile"] if "int16" in layer["name"]) == 2


def test_only_a_check_that_passed_is_remembered_and_only_for_that_model(ddim, tmp_path):
    cache, x = tmp_path / "cache/ddim/checked", torch.randn(1, 3, 112, 112)

    def answer(start, precision="fast", home=tmp_path / "cache"):
        torch.manual_seed(1)
        network = Outlier(3, start, start + 100)
        if not (model := tmp_path / f"{start}.pt").exists():
            save_script(network, model, shape=x.shape[1:])
        found = ddim.answer(model, x, 50, "--precision", precision, env=os.environ | {"XDG_CACHE_HOME": str(home)})
        assert relative_error(found, network(x, torch.tensor([50]))) < 5e-3
        return found

    harmless = answer(2000)
    (remembered,) = cache.iterdir()
    written = remembered.stat().st_mtime_ns
    assert np.array_equal(answer(2000), harmless) and remembered.stat().st_mtime_ns == written
    answer(0, "float32")
    assert np.array_equal(answer(0), answer(0))
    remembered.write_text("damaged")
    assert np.array_equal(answer(2000), harmless) and remembered.read_text() != "damaged"
    assert np.array_equal(answer(2000, home="/proc/unwritable"), harmless)


class Wide(torch.nn.Module):
    """Its weights are large enough to be mapped, and one is a view of another. Its root needs real values."""

    def __init__(self, takes_root):
        super().__init__()
        self.first, self.second = torch.nn.Conv2d(3, 160, 3, padding=1), torch.nn.Conv2d(160, 160, 3, padding=1)
        self.register_buffer("last", self.second.weight.detach()[5:8])
        self.takes_root = takes_root

    def forward(self, x, t):
        h = self.second(self.first(x).relu()).relu()
        if self.takes_root:
            h = h * torch.linalg.cholesky((h[:, :1] + 1).mean((2, 3), keepdim=True))
        return torch.nn.functional.conv2d(h, self.last, padding=1) + t.view(-1, 1, 1, 1) / 100


@pytest.mark.parametrize("takes_root", [False, True])
def test_a_later_start_of_a_large_model_gives_the_same_bytes(ddim, tmp_path, takes_root):
    network, x = Wide(takes_root), torch.randn(1, 3, 72, 72)
    model = save_script(network, tmp_path / "m.pt", shape=x.shape[1:])
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    first = ddim.answer(model, x, 50, env=env)
    assert relative_error(first, network(x, torch.tensor([50]))) < 1e-5
    assert len(list((tmp_path / "cache/ddim/checked").iterdir())) == 1
    assert np.array_equal(ddim.answer(model, x, 50, env=env), first) and ddim.summary["engine"] == "tuned"
    assert relative_error(ddim.answer(model, x, 50, "--engine", "libtorch"), first) < 1e-5


def test_avx2_holds_a_newer_processor_to_the_older_kernels(ddim):
    flags = ["--steps", 3, "--count", 2]
    usual, newest = ddim.array(*flags), ddim.summary["instruction_set"]
    held = ddim.array(*flags, "--avx2")
    is_newer = newest.startswith("AVX3")
    assert ddim.summary["instruction_set"] == ("AVX2" if is_newer else newest)
    assert np.abs(held - usual).max() < 1e-4
    # Only these round otherwise on the bundled model.
    fast = [*flags, "--precision", "fast"]
    assert np.array_equal(ddim.array(*fast), ddim.array(*fast, "--avx2")) != is_newer

    jobs = ["--steps 1 --out a.npy", "--steps 1 --out b.npy --avx2"]
    late = ddim.run("batch", "-", input="\n".join(jobs))
    assert (late.returncode, "give it to the first job" in late.stderr) == (is_newer, is_newer)
    early = ddim.run("batch", "-", input="\n".join(job + " --overwrite" for job in reversed(jobs)))
    assert early.stdout.count(f'"instruction_set":"{ddim.summary["instruction_set"]}"') == 2
