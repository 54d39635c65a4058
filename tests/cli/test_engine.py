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


def test_a_module_saved_in_training_mode_is_run_for_inference(ddim, tmp_path):
    network, x = Tiny(), torch.randn(2, *Tiny.SHAPE)
    network.first = torch.nn.Sequential(network.first, torch.nn.Dropout(0.5), torch.nn.BatchNorm2d(12))
    found = ddim.answer(save_script(network.train(), tmp_path / "m.pt"), x, 5)
    assert relative_error(found, network.eval()(x, torch.full((2,), 5))) < 1e-5
