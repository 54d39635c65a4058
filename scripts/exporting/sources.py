"""Turns what the user names into a PyTorch module, with what it says of its own training."""

import inspect
import json
import pkgutil
import runpy
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from exporting import ExportError, Record, checkpoints


@dataclass
class Source:
    network: torch.nn.Module
    record: Record = field(default_factory=dict)
    is_decoder: bool = False


def load(name: str, arguments: dict[str, Any], checkpoint: Path | None, weights: str | None) -> Source:
    path = Path(name)
    if arguments and path.exists():
        raise ExportError("--arguments belong to a MODULE:FACTORY")
    if path.is_dir():
        from exporting import diffusers_folders  # Slow to import, and not every user has diffusers.

        source = Source(*diffusers_folders.load(path))
    elif path.is_file():
        source = load_torchscript(path)
    elif ":" in name:
        source = Source(call_factory(name, arguments))
    else:
        raise ExportError(f"{name} is not a folder, a file or MODULE:FACTORY")
    if checkpoint:
        taken = checkpoints.load_into(source.network, checkpoint, weights)
        if taken:
            print(f"export.py: took the weights under {taken}", file=sys.stderr)
    source.network.float().eval()
    return source


def load_torchscript(path: Path) -> Source:
    extra = {"ddim.json": ""}
    try:
        network = torch.jit.load(path, map_location="cpu", _extra_files=extra)
    except RuntimeError as error:
        raise ExportError(f"{path} is not TorchScript; name its class as MODULE:FACTORY, with --checkpoint") from error
    return Source(network, json.loads(extra["ddim.json"] or "{}"))


def with_training_defaults(factory: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """OpenAI's training scripts have other defaults than their factories, and not all of those show in the weights."""
    training_defaults = getattr(factory, "__globals__", {}).get("model_and_diffusion_defaults")
    if training_defaults is None:
        return arguments
    taken = inspect.signature(factory).parameters
    complete = {name: value for name, value in training_defaults().items() if name in taken} | arguments
    # It says only how the run did its arithmetic: the checkpoint has the same weights either way.
    return complete | ({"use_fp16": False} if "use_fp16" in taken else {})


def call_factory(name: str, arguments: dict[str, Any]) -> torch.nn.Module:
    place, _, attribute = name.rpartition(":")
    is_file = place.endswith(".py")
    sys.path[:0] = [str(Path(place).parent), "."] if is_file else ["."]
    try:
        factory = runpy.run_path(place, run_name="user_model")[attribute] if is_file else pkgutil.resolve_name(name)
    except (ImportError, AttributeError, KeyError) as error:
        raise ExportError(f"cannot find {name}: {error}") from error
    arguments = with_training_defaults(factory, arguments)
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        raise ExportError(f"{name} {error}; check --arguments") from error
    made = factory(**arguments)
    network = made[0] if isinstance(made, tuple) else made
    if not isinstance(network, torch.nn.Module):
        raise ExportError(f"{name} returned {type(network).__name__}, not a torch.nn.Module")
    return network
