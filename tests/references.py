"""What the tests hold ddim to, and small models to try it on."""

import json

import numpy as np
import torch


def generators(count, seed=0, first=0):
    return [torch.Generator().manual_seed((seed + i * 2654435761) % 2**32) for i in range(first, first + count)]


def draw(streams, shape):
    return torch.cat([torch.randn(1, *shape, generator=stream) for stream in streams])


def diffusers_loop(predict, scheduler, shape, count, steps, seed=0, **step_options):
    streams = generators(count, seed)
    x = draw(streams, shape)
    scheduler.set_timesteps(steps)
    for t in scheduler.timesteps:
        x = scheduler.step(predict(x, t.expand(count)), t, x, generator=streams, **step_options).prev_sample
    return x.numpy()


def relative_error(found, expected):
    expected = np.asarray(expected)
    assert found.shape == expected.shape
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


class Tiny(torch.nn.Module):
    SHAPE = (3, 8, 6)

    def __init__(self, outputs=3):
        super().__init__()
        self.first, self.last = torch.nn.Conv2d(3, 12, 3, padding=1), torch.nn.Conv2d(12, outputs, 3, padding=1)

    def forward(self, x, t):
        return self.last(torch.tanh(self.first(x) + torch.cos(t / 300).view(-1, 1, 1, 1)))


def save_script(module, path, **record):
    """Scripts the module unless it is TorchScript already, with a ddim.json that suits `Tiny` unless changed."""
    script = module if isinstance(module, torch.jit.ScriptModule) else torch.jit.script(module)
    record = {"format": 1, "shape": Tiny.SHAPE, "train_steps": 1000, "schedule": "linear"} | record
    script.save(path, _extra_files={"ddim.json": json.dumps(record)})
    return path


SMALL_UNET = {
    "sample_size": 8,
    "block_out_channels": (16, 32),
    "layers_per_block": 1,
    "norm_num_groups": 8,
    "down_block_types": ("DownBlock2D", "AttnDownBlock2D"),
    "up_block_types": ("AttnUpBlock2D", "UpBlock2D"),
}
