"""Time ddim on a GPU beside diffusers and torch.compile, taking turns in one run."""

import argparse
import contextlib
import copy
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from benchmarking.models import MODELS
from benchmarking.runners import DdimBatch

# For each number of images, how many calls a turn makes.
CASES = {
    "mnist": {1: 500, 64: 500, 1024: 100},
    "cifar": {1: 500, 256: 50},
    "celeba": {1: 100, 16: 25},
    "unseen": {1: 500, 64: 50},
}
WARM_UP_CALLS = 3
# It is slow, and has nothing that more calls would spread out.
MOST_EAGER_CALLS = 15

Turn = Callable[[], float]
"""Returns the seconds of one call."""


def error_of(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def peer(module: torch.nn.Module, x: torch.Tensor, t: torch.Tensor, calls: int) -> tuple[Turn, np.ndarray]:
    def answer(count: int) -> np.ndarray:
        with torch.inference_mode():
            for _ in range(count):
                torch.compiler.cudagraph_mark_step_begin()
                result = module(x, t)
            return result[:1].float().cpu().numpy()  # This waits for the device.

    def turn() -> float:
        start = time.perf_counter()
        answer(calls)
        return (time.perf_counter() - start) / calls

    return turn, answer(WARM_UP_CALLS)


def ddim_engine(ddim: DdimBatch, calls: int, *flags: object) -> tuple[Turn, np.ndarray]:
    answer = ddim.answer(*flags)[:1]
    ddim.run(*flags, "--steps", WARM_UP_CALLS)
    return lambda: ddim.run(*flags, "--steps", calls)[0] / calls, answer


def time_case(name: str, count: int, calls: int, model: Path, arguments: argparse.Namespace) -> None:
    device, folder = arguments.device, model.parent
    module, (x, t) = MODELS[name].module(), MODELS[name].inputs(count)
    np.save(folder / "x.npy", x.numpy())
    expected = module(x[:1], t[:1]).numpy()
    half = copy.deepcopy(module).to(device, torch.half).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    torch.compiler.reset()
    compiled = torch.compile(half, mode="reduce-overhead", dynamic=False)
    x, t = x.to(device), t.to(device)
    flags = ["--noise", folder / "x.npy", "--device", device, "--batch", count, "--precision"]
    with contextlib.closing(DdimBatch(model)) as ddim:
        engines = {
            "diffusers, eager float32": peer(module.to(device), x, t, min(calls, MOST_EAGER_CALLS)),
            "torch.compile, float16": peer(compiled, x.half().to(memory_format=torch.channels_last), t, calls),  # type: ignore[arg-type]
            "ddim float32": ddim_engine(ddim, calls, *flags, "float32"),
            "ddim fast": ddim_engine(ddim, calls, *flags, "fast"),
        }
        rounds = [[turn() for turn, _ in engines.values()] for _ in range(arguments.rounds)]
    seconds = [statistics.median(turns) for turns in zip(*rounds, strict=True)]
    print(f"\n{name} x{count}, {calls} calls a turn\n{'engine':28}{'ms a call':>10}{'error':>9}")
    for (engine, (_, answer)), median in zip(engines.items(), seconds, strict=True):
        print(f"{engine:28}{1e3 * median:10.3f}{error_of(answer, expected):9.1e}")
    eager, fused, exact, fast = seconds
    print(f"float32 is {eager / exact:.2f} times eager, and fast {fused / fast:.2f} times torch.compile", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=CASES)
    parser.add_argument("--counts", nargs="+", type=int, help="only the cases with so many images")
    parser.add_argument("--calls", type=int, help="in each turn")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.backends.cudnn.benchmark = True
    on_gpu = arguments.device.startswith("cuda")
    print(
        f"{torch.cuda.get_device_name(arguments.device) if on_gpu else arguments.device}, PyTorch {torch.__version__}"
    )
    with tempfile.TemporaryDirectory() as folder:
        model = MODELS[arguments.model].save(Path(folder))
        for count, calls in CASES[arguments.model].items():
            if count in (arguments.counts or [count]):
                time_case(arguments.model, count, arguments.calls or calls, model, arguments)


if __name__ == "__main__":
    main()
