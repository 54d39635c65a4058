"""Writes the fuzzer's first inputs, a folder for each target: seeds.py FOLDER."""

import gzip
import json
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

ROOT = Path(__file__).parents[2]


def arrays(folder):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 2, 2, 3)
    np.save(folder / "pixels", pixels)
    np.save(folder / "fortran", np.asfortranarray(pixels[..., 0] / 12 - 1).astype(">f4"))
    np.save(folder / "half", np.float16([[[[-1, 1]]]]))
    np.savez(folder / "plain", pixels, np.arange(2))
    np.savez_compressed(folder / "compressed", images=pixels)
    record = np.frombuffer(b'{"format": 1, "count": 3, "features_hash": "0"}', np.uint8)
    np.savez(folder / "statistics", mu=np.zeros(2), sigma=np.eye(2), ddim=record)
    idx = struct.pack(">4I", 0x803, 2, 3, 4) + pixels.tobytes()
    (folder / "idx").write_bytes(idx)
    (folder / "idx.gz").write_bytes(gzip.compress(idx))


def safetensors(folder):
    tensors = {"a": torch.ones(2, 3), "b": torch.ones(3).bfloat16(), "c": torch.tensor(1), "d": torch.ones(0, 2)}
    save_file(tensors, folder / "mixed", metadata={"format": "pt"})


def archives(folder):
    layer = torch.nn.Linear(3, 4)
    torch.save(layer.state_dict(), folder / "ordered")
    torch.save(
        {"view": layer.weight.detach().t()[1:], "parameter": layer.half().bias}, folder / "newer", pickle_protocol=4
    )


def pickles(folder):
    for path in folder.with_name("archives").iterdir():
        with zipfile.ZipFile(path) as archive:
            (folder / path.name).write_bytes(archive.read(f"{path.name}/data.pkl"))


def training(folder):
    common = {"format": 1, "shape": [1, 2, 2], "prediction": "v", "range": [0, 1]}
    named = {"train_steps": 20, "schedule": "scaled-linear", "beta_start": 0.01, "beta_end": 0.2, "classes": 3}
    listed = {"betas": [0, 0.1, 0.5], "classes": ["a", "b"], "null_class": 2, "zero_terminal_snr": True, "clip": False}
    rare = {"threshold": {"quantile": 0.9, "limit": 2}, "clip_range": [-2, 2], "latent": True}
    rare |= {"timestep_input": "rescaled", "variance_output": "log"}
    scheduled = {"format": 2, "scheduler": {"beta_schedule": "linear", "clip_sample": True, "lambda": float("-inf")}}
    for name, fields in {"scheduled": scheduled, "named": named, "listed": listed, "rare": named | rare}.items():
        (folder / name).write_text(json.dumps(common | fields))


def records(folder):
    for name, flags in {
        "plain.png": "--steps 1 --schedule cosine",
        "class.png": "--model fashion --class 1,2 --guidance 2 --timesteps 900,3",
        "plan.gif": "--plan mnist-6",
    }.items():
        command = [ROOT / "build/ddim", "sample", "--count", "1", "--quiet", *flags.split(), "--out", folder / name]
        subprocess.run(command, check=True)
    turned = Image.Exif()
    turned[0x0112] = 6
    for name in ("turned.jpg", "turned.png", "turned.webp"):
        Image.new("RGB", (3, 2)).save(folder / name, exif=turned)
    for name, mode in {"inks.jpg": "CMYK", "rgb.bmp": "RGB", "grey.bmp": "L", "clear.webp": "RGBA"}.items():
        Image.new(mode, (3, 2)).save(folder / name, lossless=True)


def plans(folder):
    (folder / "plan").write_text(json.dumps(json.loads((ROOT / "models/plans/mnist-6.json").read_text())))


def jobs(folder):
    lines = [
        """\ufeffddim sample --steps 5 --eta .5 --class "a b",'c' --out a\\ b.png --shard 1/2 # note\r""",
        "--sampler dpm++ --timesteps 9,3 --shape 1x2x3 --range -1,1 --condition a.npy --overwrite --seed=7",
        "--sampler unipc --spacing logsnr --clip none --final-alpha-bar 0.9999 --precision fast",
        'model = "fashion"\nclass = ["a", "b"]\nsteps = 20\nquiet = true\n# note\n',
    ]
    for index, line in enumerate(lines):
        (folder / str(index)).write_text(line)


if __name__ == "__main__":
    for write in (arrays, safetensors, archives, pickles, training, records, plans, jobs):
        target = Path(sys.argv[1]) / write.__name__
        target.mkdir(parents=True, exist_ok=True)
        write(target)
