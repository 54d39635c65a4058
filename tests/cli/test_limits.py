"""Past a limit, a refusal must fit in a little memory and time."""

import json
import resource
import struct
import zipfile
import zlib

import numpy as np
import pytest
from diffusers import DDPMScheduler, UNet2DModel

from benchmarking import ROOT
from references import SMALL_UNET, Tiny, save_script


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.fixture
def refuses(ddim):
    return lambda *words, **expected: ddim.refuses(*words, "--threads", 2, preexec_fn=capped, **expected)


def png(*chunks):
    framed = [struct.pack(f">I{len(chunk)}sI", len(chunk) - 4, chunk, zlib.crc32(chunk)) for chunk in chunks]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def header_of(width, height):
    return b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)


def test_json(tmp_path, refuses):
    for text, message in [
        ('{"a":' + "[" * 30_000_000, "deeper than 32"),
        ('{"a":[' + "[]," * 20_000_000, "2000000 values"),
        (" " * (65 << 20), "over the limit"),
        (json.dumps({str(key): {} for key in range(300_000)}), '"format" is missing'),
    ]:
        (tmp_path / "plan.json").write_text(text)
        refuses("sample", "--plan", "plan.json", saying=message)


def test_a_plan_of_too_many_steps(tmp_path, refuses):
    plan = json.loads((ROOT / "models/plans/mnist-6.json").read_text())
    plan |= {"timesteps": list(range(999, -1, -1)), "weights": [[0] * (i + 2) for i in range(1000)]}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    refuses("sample", "--plan", "plan.json", saying="limit of 32 steps")


def test_a_record_with_a_long_key_over_many_values(tmp_path, refuses):
    record = json.dumps({"format": 1, "settings": {"k" * 1_000_000: [0] * 1_000_000}})
    (tmp_path / "0-000000.png").write_bytes(png(header_of(1, 1), b"tEXtddim\0" + record.encode(), b"IEND"))
    refuses("sample", "--out", "./", saying="was made with")


def test_a_picture_that_claims_too_many_pixels(tmp_path, refuses):
    (tmp_path / "huge.png").write_bytes(png(header_of(900_000, 900_000), b"IDAT" + zlib.compress(b"\0"), b"IEND"))
    refuses("invert", "huge.png", saying="over the limit")


@pytest.mark.parametrize("shape", [(10**14, 1, 28, 28), (2, 10**7, 10**7), (0, 10**14, 10**14)])
def test_an_array_that_claims_too_many_values(tmp_path, refuses, shape):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "arr_0.npy")
    refuses("sample", "--noise", "a.npy", saying="a.npy is cut off")
    refuses("invert", "a.npz", saying="a.npz is")


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"shape": [3, 10**6, 10**6]}, "over the limit"),
        ({"train_steps": 2 * 10**9}, "1000000"),
        ({"classes": 10**12}, "classes"),
        ({"shape": [3, 8, 1e70]}, '"shape" cannot be'),
    ],
)
def test_a_model_that_claims_too_much(tmp_path, refuses, record, message):
    refuses("sample", "--model", save_script(Tiny(), tmp_path / "m.pt", **record), saying=message)


def test_a_folder_that_claims_too_much_or_names_a_file_outside_itself(tmp_path, refuses):
    folder = tmp_path / "model"
    UNet2DModel(**SMALL_UNET).save_pretrained(folder)
    DDPMScheduler().save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    for change in ({"layers_per_block": 10**6}, {"block_out_channels": [10**6] * 2}):
        (folder / "config.json").write_text(json.dumps(config | change))
        refuses("sample", "--model", folder, saying="config.json needs")

    (folder / "config.json").write_text(json.dumps(config))
    outside = (folder / "diffusion_pytorch_model.safetensors").rename(tmp_path / "outside.safetensors")
    for name in ("../outside.safetensors", str(outside)):
        index = {"weight_map": {"conv_in.weight": name}}
        (folder / "diffusion_pytorch_model.safetensors.index.json").write_text(json.dumps(index))
        refuses("sample", "--model", folder, saying="not in its folder")


def test_counts_on_the_command_line(refuses):
    refuses("sample", "--count", 10**7, status=2, saying="too large to view")
    refuses("interpolate", 1, 2, "--frames", 10**7, status=2, saying="too large to view")
    refuses(
        "explain",
        "--train-steps",
        10**5,
        "--beta-end",
        1e-4,
        "--steps",
        10**5,
        "--out",
        "a.html",
        status=2,
        saying="1 to 1000",
    )
    refuses("explain", "--model", "mnist", "--steps", 1000, "--count", 16, status=2, saying="too large to open")
