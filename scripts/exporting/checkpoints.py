"""Finds a network's weights in a checkpoint, however they are nested and prefixed."""

import pickle
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import safetensors.torch
import torch

from exporting import ExportError

Weights = dict[str, torch.Tensor]


def read(path: Path) -> object:
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise ExportError(f"{path} is damaged, or holds code besides tensors; save its state_dict() instead") from error
    if isinstance(checkpoint, list) and len(checkpoint) == 5:  # As ermongroup/ddim saves it.
        return dict(zip(("model", "optimizer", "epoch", "step", "ema"), checkpoint, strict=True))
    return checkpoint


def flatten(value: object, name: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from flatten(item, f"{name}.{key}" if name else str(key))


def choose_prefix(stored: Weights, parameters: list[str], choice: str | None) -> str:
    first = parameters[0]
    starts = [name.removesuffix(first) for name in stored if name == first or name.endswith(f".{first}")]
    prefixes = [start for start in starts if all(start + name in stored for name in parameters)]
    if not prefixes:
        lacking = next((name for name in parameters if starts and starts[0] + name not in stored), first)
        raise ExportError(f"the checkpoint has no tensor {lacking}; check the factory and its --arguments")
    if choice is not None:
        chosen = [prefix for prefix in prefixes if prefix.startswith(f"{choice}.")]
    else:
        # ema-pytorch keeps the live weights too, under "ema.online_model".
        chosen = [p for p in prefixes if re.search(r"(\b|_)ema(\b|_)", p.lower()) and "online" not in p] or prefixes
    if len(chosen) != 1:
        raise ExportError(f"choose the weights with --weights: one of {', '.join(p.rstrip('.') for p in prefixes)}")
    return chosen[0]


def load_into(network: torch.nn.Module, path: Path, choice: str | None) -> str:
    """Returns the name of the weights that it took."""
    stored = dict(flatten(read(path)))
    prefix = choose_prefix(stored, [name for name, _ in network.named_parameters()], choice)
    weights = {name.removeprefix(prefix): tensor for name, tensor in stored.items() if name.startswith(prefix)}
    # An average often leaves out the buffers, which the live weights then have.
    for name in network.state_dict().keys() - weights.keys():
        if others := [tensor for key, tensor in stored.items() if key == name or key.endswith(f".{name}")]:
            weights[name] = others[0]
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:300]
        raise ExportError(f"the checkpoint does not fit the network: {cause}") from error
    return prefix.rstrip(".")
