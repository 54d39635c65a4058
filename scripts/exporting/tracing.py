"""Traces a network and checks the trace against it."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import torch

from exporting import ExportError, Record
from exporting.training import train_steps_of

TOLERANCE = 1e-4
Inputs = tuple[torch.Tensor, ...]


def example_inputs(record: Record, batch: int, conditions: list[torch.Tensor]) -> Inputs:
    """Each batch size has its own values, so that one frozen into a trace shows up."""
    generator = torch.Generator().manual_seed(batch)
    inputs = [torch.randn(batch, *record["shape"], generator=generator)]
    if train_steps := train_steps_of(record):
        t = torch.randint(min(1, train_steps - 1), train_steps, (batch,), generator=generator)
        kind = record.get("timestep_input", "int64")
        inputs.append(t if kind == "int64" else t.float() * (1000 / train_steps if kind == "rescaled" else 1))
    classes = record.get("classes", int("null_class" in record))
    if classes:
        inputs.append(
            torch.randint(len(classes) if isinstance(classes, list) else classes, (batch,), generator=generator)
        )
    for row in conditions:
        inputs.append((row.float() if row.is_floating_point() else row.long()).repeat_interleave(batch, 0))
    return tuple(inputs)


def answer(network: torch.nn.Module, inputs: Inputs) -> torch.Tensor:
    result = network(*inputs)
    if isinstance(result, dict):
        return result["sample"]
    return result[0] if isinstance(result, tuple | list) else result


class Flattened(torch.nn.Module):
    """Owns the weights but hides the modules, so that the trace is one function. It then loads twice as fast."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.answer = partial(answer, network)
        for name, tensor in [*network.named_parameters(), *network.named_buffers()]:
            self.register_buffer(flat_name(name), tensor.requires_grad_(False))
        self.scripted = torch.nn.ModuleList(
            part for part in network.modules() if isinstance(part, torch.jit.ScriptModule)
        )

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.answer(inputs)


def flat_name(name: str) -> str:
    return "weight_" + name.replace(".", "__")


def run_forward_only(function: Any, *inputs: Any) -> Any:
    """A custom autograd function, such as gradient checkpointing, cannot be saved in a trace; its forward can."""
    return function.forward(mock.Mock(), *inputs)


def trace(network: torch.nn.Module, inputs: Inputs) -> torch.jit.ScriptModule:
    with mock.patch.object(torch.autograd.Function, "apply", classmethod(run_forward_only)):
        script = torch.jit.trace(Flattened(network).eval(), inputs, check_trace=False)
    # What is checked is what a reader of the file would get.
    return torch.jit.load(io.BytesIO(script.save_to_buffer()))


def agrees(script: torch.nn.Module, network: torch.nn.Module, inputs: Inputs, images_per_call: int) -> bool:
    expected = answer(network, inputs)
    try:
        calls = zip(*(tensor.split(images_per_call) for tensor in inputs), strict=True)
        found = torch.cat([answer(script, call) for call in calls])
    except RuntimeError:
        return False
    return found.shape == expected.shape and bool((found - expected).norm() <= TOLERANCE * expected.norm())


@torch.no_grad()
def checked_script(network: torch.nn.Module, make_inputs: Callable[[int], Inputs]) -> torch.jit.ScriptModule:
    if isinstance(network, torch.jit.ScriptModule):
        return network
    try:
        finite = answer(network, make_inputs(2)).isfinite().all()
    except (RuntimeError, TypeError, ValueError, AssertionError, IndexError) as error:
        raise ExportError(
            f"the network fails on an example: {error}; check --shape, --classes and --condition"
        ) from error
    if not finite:
        raise ExportError("the network's answer is not finite; check its weights")

    script = trace(network, make_inputs(2))
    if all(agrees(script, network, make_inputs(batch), batch) for batch in (1, 3)):
        return script
    # The batch size may be frozen in. With one image a call, ddim still runs it tuned.
    script = trace(network, make_inputs(1))
    if all(agrees(script, network, make_inputs(batch), 1) for batch in (2, 3)):
        return script
    raise ExportError("the trace disagrees with the network, which may branch on its values; use torch.jit.script")
