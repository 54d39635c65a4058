"""Every command on a device: the simulated one, or a real one that DDIM_TEST_DEVICE names."""

import collections
import json
import os

import numpy as np
import pytest
import torch
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel
from PIL import Image

from benchmarking import ROOT
from benchmarking.runners import DDIM
from references import SMALL_UNET, Tiny, relative_error, save_script

REAL = os.environ.get("DDIM_TEST_DEVICE")
DEVICE = REAL or "sim"
# A real GPU rounds convolutions to TF32.
TOLERANCE = 2e-2 if REAL else 2e-4
simulated = pytest.mark.skipif(bool(REAL), reason="only the simulated device counts its events")


class Device:
    """Runs ddim where it can see the device."""

    def __init__(self, ddim):
        self.ddim, self.log = ddim, ddim.folder.parent / f"{ddim.folder.name}.log"
        library = DDIM.parent / "tests/libddim_simulated_device.so"
        loaded = {"LD_PRELOAD": str(library), "DDIM_SIM_LOG": str(self.log)}
        self.env = os.environ | ({} if REAL else loaded | {"ASAN_OPTIONS": "verify_asan_link_order=0:exitcode=66"})

    def json(self, *words, **variables):
        self.log.write_text("")
        return self.ddim.json(*words, env=self.env | variables)

    def array(self, *words, **variables):
        self.summary = self.json(*words, "--out", "result.npy", "--overwrite", **variables)
        return np.load(self.ddim.folder / "result.npy")

    def both(self, *words, **variables):
        """The CPU's result, and then the device's."""
        return [self.array(*words, "--device", name, **variables) for name in ("cpu", DEVICE)]

    def events(self, word=0):
        return collections.Counter(line.split()[word] for line in self.log.read_text().splitlines())


@pytest.fixture
def device(ddim):
    return Device(ddim)


@pytest.fixture
def digits(ddim):
    ddim.json("sample", "--device", "cpu", "--count", 2, "--plan", "mnist-6", "--out", "digits/")


MASK = ROOT / "docs/images/lower-half.png"
ARRAY_COMMANDS = [
    "sample --count 3 --eta 1",
    "sample --count 2 --model fashion --guidance 3 --sampler unipc",
    "sample --count 2 --model fashion --guidance 3 --sampler dpm++ --eta 1 --engine libtorch",
    "invert digits/ --refine 1",
    "reconstruct digits/ --refine 1",
    "interpolate 1 digits/0-000001.png --frames 3 --refine 1",
    f"edit digits/ --mask {MASK} --refine 1",
    "edit digits/ --model fashion --source-class 1 --class 3",
]


@pytest.mark.parametrize("command", ARRAY_COMMANDS, ids=lambda command: command.replace(str(MASK), "M"))
def test_a_command_gives_the_cpus_images_and_waits_no_more_for_more_steps(device, digits, command):
    expected, found = device.both(*command.split(), "--steps", 4)
    assert relative_error(found, expected) < TOLERANCE
    assert device.summary["device"] != "cpu" and "runs in LibTorch" not in device.ddim.stderr
    if not REAL:
        waits = device.events()["wait"]
        device.array(*command.split(), "--steps", 2, "--device", DEVICE)
        assert device.events()["wait"] == waits


def test_an_inversion_that_converges_gives_the_cpus_latents(device, digits):
    expected, found = device.both("invert", "digits/0-000000.png", "--timesteps", "60,30,10")
    assert relative_error(found, expected) < 10 * TOLERANCE


def test_the_commands_that_watch_each_step(device, tmp_path):
    model = ["--model", save_script(Tiny(), tmp_path / "m.pt")]
    results, waits = [], []
    for name, steps in (("cpu", 4), (DEVICE, 4), (DEVICE, 8)):
        flags = [*model, "--device", name, "--steps", steps, "--overwrite"]
        device.json("sample", *flags, "--count", 2, "--trace", "path.png")
        waits.append([device.events()["wait"]])
        path = np.asarray(Image.open(tmp_path / "path.png"), float)
        device.json("explain", *flags, "--count", 1, "--out", "page.html")
        waits[-1].append(device.events()["wait"])
        page = (tmp_path / "page.html").read_text().partition('type="application/json">')[2].partition("</script>")[0]
        distances = [step["x"] for step in json.loads(page)["schedules"][0]["runs"][0]["steps"]]
        rows = device.json("compare", *flags, "--count", 2, "--no-full-ddpm", "--eta-steps", steps)["rows"]
        waits[-1].append(device.events()["wait"])
        results.append([path, np.array(distances), np.array(rows[0]["rmse"])])
    for expected, found in zip(*results[:2], strict=True):
        assert relative_error(found, expected) < max(TOLERANCE, 1e-3)
    assert waits[1] == waits[2]

    tune = ["tune", *model, "--steps", 2, "--count", 6, "--overwrite", "--device"]
    assert device.json(*tune, DEVICE)["rmse"] == pytest.approx(device.json(*tune, "cpu")["rmse"], rel=50 * TOLERANCE)


def test_eval_info_and_batch(device, digits):
    distances = [device.json("eval", "digits/", "--device", name)["frechet_distance"] for name in ("cpu", DEVICE)]
    assert distances[1] == pytest.approx(distances[0], rel=5 * TOLERANCE)
    info = device.json("info", "mnist", "--device", DEVICE)
    assert info["device"] != "cpu" and info["tuned_share"] > 0.99
    jobs = "".join(f"--steps 2 --count 1 --device {name} --out {i}.npy\n" for i, name in enumerate(["cpu", DEVICE]))
    answers = device.ddim.run("batch", "-", input=jobs, env=device.env).stdout.splitlines()
    assert [json.loads(answer)["device"] for answer in answers] == ["cpu", info["device"]]
    profile = device.json("sample", "--steps", 2, "--count", 1, "--profile", "--device", DEVICE)["profile"]
    assert all(layer["seconds"] > 0 for layer in profile) and len(profile) > 5


class Stamped(Tiny):
    """Its trace has the CPU written into it, as a device and as a constant."""

    def forward(self, x, t, hint):
        ramp = torch.arange(x.shape[3], device=x.device) * torch.tensor([[0.1]] * 8)
        return super().forward(x + ramp + hint.tanh(), t)


class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.grow, self.offset = torch.nn.ConvTranspose2d(3, 3, 2, 2), torch.rand(3, 1, 1) / 4

    def forward(self, x):
        return (self.grow(x) + self.offset).tanh()


@pytest.mark.parametrize("engine", ["tuned", "libtorch"])
def test_a_trace_from_the_cpu_with_conditions_and_a_decoder(device, tmp_path, engine):
    x = torch.randn(3, *Tiny.SHAPE)
    np.save(tmp_path / "hints.npy", x)
    model = save_script(torch.jit.trace(Stamped(), (x, torch.ones(3), x)), tmp_path / "m.pt")
    torch.jit.script(Decoder()).save(tmp_path / "decoder.pt")
    flags = ["--model", model, "--condition", "hints.npy", "--decoder", "decoder.pt", "--engine", engine]
    expected, found = device.both("sample", *flags, "--steps", 3)
    assert relative_error(found, expected) < TOLERANCE
    assert (device.summary["engine"], device.ddim.stderr) == (engine, "")


@pytest.mark.parametrize("engine", ["tuned", "libtorch"])
def test_a_diffusers_folder(device, tmp_path, engine):
    DDPMPipeline(UNet2DModel(**SMALL_UNET), DDPMScheduler()).save_pretrained(tmp_path / "unet")
    expected, found = device.both("sample", "--model", "unet", "--steps", 3, "--count", 2, "--engine", engine)
    assert relative_error(found, expected) < TOLERANCE and device.summary["engine"] == engine


@pytest.mark.parametrize("model", ["mnist", "fashion"])
def test_fast_ends_60_db_from_float32(device, model):
    flags = ["sample", "--model", model, "--steps", 50, "--count", 64 if REAL else 3]
    exact = device.array(*flags, "--device", "cpu")
    fast = device.array(*flags, "--device", DEVICE, "--precision", "fast")
    assert 60 <= np.median(10 * np.log10(4 / np.square(fast - exact).mean((1, 2, 3)))) < 110
    if REAL:
        (device.ddim.folder / "result.npy").unlink()
        assert np.array_equal(device.array(*flags, "--device", DEVICE, "--precision", "fast"), fast)


@simulated
@pytest.mark.parametrize("engine", ["tuned", "libtorch"])
def test_running_out_of_memory_halves_the_batch(device, digits, engine):
    for command in ("sample --count 40 --eta 1", "edit digits/ --count 40"):
        flags = [*command.split(), "--steps", 2, "--engine", engine]
        expected, found = device.both(*flags, DDIM_SIM_BYTES=str(20 << 20))
        assert relative_error(found, expected) < TOLERANCE and device.summary["engine"] == engine
        assert "ran out of memory; going on with" in device.ddim.stderr
    tiny = device.env | {"DDIM_SIM_BYTES": "100000"}
    device.ddim.refuses("sample", "--engine", engine, saying="memory", env=tiny)


@simulated
def test_auto_takes_the_gpu_and_a_rank_its_own(device):
    flags = ["sample", "--steps", 1, "--count", 4]
    device.array(*flags)
    assert device.summary["device"] == "Simulated GPU" and set(device.events(-1)) == {"0"}
    record = json.loads((device.ddim.folder / "result.npy.json").read_text())
    assert record["made_by"]["device"] == "Simulated GPU"
    for rank in range(3):
        variables = {"RANK": str(rank), "WORLD_SIZE": "3", "LOCAL_RANK": str(rank)}
        device.json(*flags, "--shard", "auto", "--out", "part.npy", **variables)
        assert set(device.events(-1)) == {str(rank % 2)}
    device.json(*flags, "--device", "sim:1", "--out", "second.npy")
    assert set(device.events(-1)) == {"1"}

    assert device.json(*flags, "--avx2", "--out", "older.npy")["device"] == "cpu"
    assert device.json("sample", "--from", "older.npy", "--out", "again.npy")["device"] == "cpu"
    assert device.json("sample", "--from", "older.npy", "--device", "sim", "--out", "moved.npy")["device"] != "cpu"
    assert "GPU Simulated GPU, Simulated GPU" in device.ddim.run("--version", env=device.env).stdout
    device.ddim.refuses("sample", "--device", "sim:2", saying="sees 2 GPUs", env=device.env)
    device.ddim.refuses("sample", "--device", "sim", "--avx2", status=2, saying="--avx2", env=device.env)


def test_a_missing_device_says_what_to_install(ddim):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}
    ddim.refuses("sample", "--device", "cuda", saying="install NVIDIA's driver", env=hidden)
    for name in ("gpu", "", "cuda:-1"):
        ddim.refuses("sample", "--device", name, status=2, saying="use auto, cpu, cuda or cuda:N")
