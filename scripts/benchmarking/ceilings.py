"""What the machine can do at best, and what a call asks of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


@dataclass(frozen=True)
class Work:
    """Of one call, or of one second."""

    flops: float
    weight_bytes: float


def best_seconds(run: Callable[[], object], turns: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return min(once() for _ in range(turns))


def machine_ceilings() -> Work:
    """By a float32 product in oneDNN that fits one core's cache, and by summing an array far larger than any cache."""
    side = 384
    left, right = torch.randn(side, side).to_mkldnn(), torch.randn(side, side).to_mkldnn()  # type: ignore[attr-defined]
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    product = best_seconds(lambda: torch.nn.functional.linear(left, right), 500)
    torch.set_num_threads(cores)
    array = torch.ones(1 << 27)
    return Work(cores * 2 * side**3 / product, array.nbytes / best_seconds(array.sum, 20))


def answer_and_work(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, Work]:
    # The counter does not know the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        answer = module(*inputs)
    return answer, Work(counter.get_total_flops(), sum(weight.nbytes for weight in module.parameters()))
