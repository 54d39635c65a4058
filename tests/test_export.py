import json
import zipfile

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL, VQModel

import export
from references import Tiny, relative_error

FLAGS = ["--shape", "3x8x6", "--train-steps", "500", "--schedule", "linear"]


def prefixed(prefix, network):
    return {prefix + name: tensor for name, tensor in network.state_dict().items()}


CHECKPOINTS = {
    "a state dict": lambda wanted, other: wanted.state_dict(),
    "data parallel": lambda wanted, other: prefixed("module.", wanted),
    "ermongroup's list": lambda wanted, other: [prefixed("module.", other), {"state": {}}, 3, 9, wanted.state_dict()],
    "ema-pytorch": lambda wanted, other: {
        "model": prefixed("model.", other),
        "ema": prefixed("online_model.model.", other) | prefixed("ema_model.model.", wanted),
    },
    "Lightning": lambda wanted, other: {
        "state_dict": prefixed("net.", other) | prefixed("net_ema.", wanted),
        "epoch": 1,
    },
}


def run_export(tmp_path, source, *flags):
    return export.main([str(source), str(tmp_path / "m.pt"), *map(str, flags)])


def record_in(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(next(name for name in archive.namelist() if name.endswith("ddim.json"))))


@pytest.mark.parametrize("layout", CHECKPOINTS.values(), ids=CHECKPOINTS)
def test_the_averaged_weights_are_found(ddim, tmp_path, layout):
    wanted, x = Tiny(6), torch.randn(2, *Tiny.SHAPE)
    torch.save(layout(wanted, Tiny(6)), tmp_path / "c.pt")
    assert (
        run_export(
            tmp_path, "references:Tiny", "--arguments", '{"outputs": 6}', "--checkpoint", tmp_path / "c.pt", *FLAGS
        )
        == 0
    )
    assert relative_error(ddim.answer("m.pt", x, 7), wanted(x, torch.full((2,), 7))[:, :3]) < 1e-5


def test_an_unclear_or_unfitting_checkpoint_is_refused(tmp_path, capsys):
    torch.save({"teacher": Tiny().state_dict(), "student": Tiny(6).state_dict()}, tmp_path / "c.pt")
    flags = ["references:Tiny", "--checkpoint", tmp_path / "c.pt", *FLAGS]
    for more, message in [([], "one of teacher, student"), (["--weights", "student"], "size mismatch")]:
        assert run_export(tmp_path, *flags, *more) == 1
        assert message in capsys.readouterr().err and not (tmp_path / "m.pt").exists()
    assert run_export(tmp_path, *flags, "--weights", "teacher") == 0
    assert run_export(tmp_path, *flags, "--weights", "teacher") == 1
    assert "--overwrite" in capsys.readouterr().err


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return 2 * x


class Awkward(Tiny):
    """Freezes its batch size into a trace, has a scripted part, and a function that a trace cannot save."""

    def __init__(self):
        torch.manual_seed(3)
        super().__init__()
        self.last = torch.jit.script(self.last)

    def forward(self, x, t):
        return {"sample": super().forward(Doubling.apply(x).view(len(x), 3, 8, 6), t)}


class BranchesOnValues(Tiny):
    def forward(self, x, t):
        return x * float(t[0])


def test_the_trace_is_checked(ddim, tmp_path, capsys):
    assert run_export(tmp_path, "test_export:BranchesOnValues", *FLAGS) == 1
    assert "disagrees" in capsys.readouterr().err
    assert run_export(tmp_path, f"{__file__}:Awkward", *FLAGS) == 0
    x = torch.randn(5, *Tiny.SHAPE)
    assert relative_error(ddim.answer("m.pt", x, 7), Awkward()(x, torch.full((5,), 7))["sample"]) < 1e-5
    assert ddim.summary["engine"] == "tuned"


def test_torchscript_gains_a_record_with_the_betas_of_other_code(ddim, tmp_path, capsys):
    torch.jit.script(Tiny()).save(tmp_path / "bare.pt")
    assert run_export(tmp_path, tmp_path / "bare.pt", "--shape", "3x8x6") == 1
    assert "give --train-steps, --schedule" in capsys.readouterr().err
    assert run_export(tmp_path, tmp_path / "bare.pt", *FLAGS[:-1], "adm-linear") == 0
    np.testing.assert_allclose(record_in(tmp_path / "m.pt")["betas"], np.linspace(2e-4, 0.04, 500))
    assert ddim.json("sample", "--model", "m.pt", "--steps", 1)["timesteps"] == [499]


def test_every_record_is_aligned_so_that_weights_can_be_mapped(tmp_path):
    assert run_export(tmp_path, "references:Tiny", *FLAGS) == 0
    stored = (tmp_path / "m.pt").read_bytes()
    with zipfile.ZipFile(tmp_path / "m.pt") as archive:
        weights = [entry for entry in archive.infolist() if "/data/" in entry.filename]
        places = [stored.index(archive.read(entry), entry.header_offset) for entry in weights if entry.file_size > 16]
    assert len(places) > 1 and all(place % 64 == 0 for place in places)


def test_a_flag_that_would_be_dropped_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        run_export(tmp_path, "references:Tiny", *FLAGS, "--schedule", "cosine")
    assert "--schedule is given twice" in capsys.readouterr().err
    assert run_export(tmp_path, "references:Tiny", *FLAGS, "--weights", "ema") == 1


@pytest.mark.parametrize(
    ("kind", "fields", "scale", "shift"),
    [
        (VQModel, {}, 1, 0),
        (VQModel, {"scaling_factor": 0.5}, 2, 0),
        (AutoencoderKL, {}, 1 / 0.18215, 0),
        (AutoencoderKL, {"scaling_factor": 0.5, "latents_mean": [1] * 3, "latents_std": [3] * 3}, 6, 1),
    ],
)
def test_a_decoder_scales_latents_as_its_model_was_trained_to(tmp_path, kind, fields, scale, shift):
    autoencoder = kind(block_out_channels=(8,), latent_channels=3, norm_num_groups=4, sample_size=4).eval()
    autoencoder.save_pretrained(tmp_path / "vae")
    config = json.loads((tmp_path / "vae/config.json").read_text())
    del config["scaling_factor"]
    (tmp_path / "vae/config.json").write_text(json.dumps(config | fields))
    assert run_export(tmp_path, tmp_path / "vae") == 0
    latents = torch.randn(2, 3, 4, 4) / 300  # As small as a new codebook's entries.
    expected = autoencoder.decode(latents * scale + shift).sample
    assert relative_error(torch.jit.load(tmp_path / "m.pt")(latents).numpy(), expected) < 1e-4


ADM_LIKE = """
import references, torch

def model_and_diffusion_defaults():
    return {"num_heads": 4, "use_fp16": False, "diffusion_steps": 1000}

class Network(references.Tiny):
    def forward(self, x, t):
        return super().forward(x.type(self.dtype), t) * self.heads

def create_model(num_heads=1, use_fp16=False):
    torch.manual_seed(5)
    network = Network()
    network.heads, network.dtype = num_heads, torch.float16 if use_fp16 else torch.float32
    return network
"""


def test_guided_diffusions_factory_gets_the_defaults_of_its_training_script(ddim, tmp_path, capsys, monkeypatch):
    (tmp_path / "script_util.py").write_text(ADM_LIKE)
    monkeypatch.syspath_prepend(tmp_path)
    assert run_export(tmp_path, "script_util:create_model", "--arguments", '{"heads": 2}', *FLAGS) == 1
    assert "check --arguments" in capsys.readouterr().err
    assert run_export(tmp_path, "script_util:create_model", "--arguments", '{"use_fp16": true}', *FLAGS) == 0
    torch.manual_seed(5)
    network, x = Tiny(), torch.randn(2, *Tiny.SHAPE)
    assert relative_error(ddim.answer("m.pt", x, 7), 4 * network(x, torch.full((2,), 7))) < 1e-5
