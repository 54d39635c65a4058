"""Time ddim beside PyTorch, TorchScript, torch.compile, ONNX Runtime and OpenVINO, interleaved in one run."""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from benchmarking import accuracy
from benchmarking.ceilings import Work, answer_and_work, machine_ceilings
from benchmarking.models import MODELS
from benchmarking.peers import CORES, INPUT_NAMES, PEERS
from benchmarking.runners import DDIM, Ddim, Peer, Result, run_measured

PRECISIONS = ("float32", "fast")
SETTLE_SECONDS = 0.3
LARGE_MODEL_BYTES = 1e9
AVX2_ONLY = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
DIFFUSERS_SCRIPT = """
import sys, torch
from diffusers import DDIMPipeline
from diffusers.utils import make_image_grid
pipeline = DDIMPipeline.from_pretrained(sys.argv[1])
generators = [torch.Generator().manual_seed(i * 2654435761 % 2**32) for i in range(16)]
pipeline.set_progress_bar_config(disable=True)
make_image_grid(pipeline(16, generators, num_inference_steps=50, eta=0).images, 4, 4).save(sys.argv[2])
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmark", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--counts", nargs="+", type=int, help="only the cases with so many images")
    parser.add_argument("--peers", nargs="+", default=[""], help="only the peers whose names contain one of these")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="hold every engine but ONNX Runtime to AVX2")
    parser.add_argument("--no-accuracy", action="store_true", help="skip the comparison of fast with bfloat16")
    parser.add_argument("--json", type=Path, help="also write every measurement here")
    return parser.parse_args()


def prepare_case(name: str, count: int, folder: Path) -> Work:
    module, inputs = MODELS[name].module(), MODELS[name].inputs(count)
    names = INPUT_NAMES[: len(inputs)]
    expected, work = answer_and_work(module, inputs)
    for file, tensor in [*zip(names, inputs, strict=True), ("expected", expected)]:
        np.save(folder / f"{file}.npy", tensor.numpy())
    if not (folder / "model.onnx").exists():
        torch.backends.mha.set_fastpath_enabled(False)  # ONNX has no such operator.
        options = {"input_names": names, "dynamic_axes": {input_name: {0: "n"} for input_name in names}}
        torch.onnx.export(module, MODELS[name].traced_inputs(), str(folder / "model.onnx"), dynamo=False, **options)  # type: ignore[arg-type]
        torch.backends.mha.set_fastpath_enabled(True)
    return work


def run_case(name: str, count: int, model: Path, folder: Path, arguments: argparse.Namespace) -> list[Result]:
    steps = MODELS[name].steps_by_count[count]
    wanted = [peer for peer in PEERS if any(word.lower() in peer.lower() for word in arguments.peers)]
    flags = ["--avx2"] if arguments.avx2 else []
    flags += ["--condition", str(folder / "condition.npy")] if MODELS[name].condition else []
    own = [Ddim(model, folder, steps, precision, flags) for precision in PRECISIONS]
    results = []
    fit_together = (folder / "model.pt").stat().st_size < LARGE_MODEL_BYTES
    for group in [wanted] if fit_together else [[peer] for peer in wanted]:
        peers = [peer for peer in (Peer(peer, name, folder, steps) for peer in group) if peer.available]
        runners: list[Peer | Ddim] = [*peers, *own] if peers else []
        for _ in range(arguments.rounds):
            for runner in runners:
                time.sleep(SETTLE_SECONDS)  # Until the last engine's threads stop spinning.
                runner.measure()
        for peer in peers:
            peer.close()
        results += [peer.result for peer in peers]
    for runner in own:
        runner.warm.close()
    return results + [runner.result for runner in own]


def speedups(results: list[Result]) -> tuple[float, float]:
    """float32 against the fastest float32 peer, and fast against the fastest of any precision."""
    *peers, float32, fast = results
    exact = min(peer.median for peer in peers if "bfloat16" not in peer.engine)
    return exact / float32.median, min(peer.median for peer in peers) / fast.median


def print_case(name: str, count: int, results: list[Result]) -> None:
    print(f"\n{name} x{count}, {MODELS[name].steps_by_count[count]} calls a run")
    print(f"{'engine':30}{'ms/image/call':>14}{'whole run, s':>14}{'peak GB':>9}{'error':>9}")
    for r in results:
        print(
            f"{r.engine:30}{1e3 * r.median / count:14.3f}{r.whole_seconds:14.2f}{r.peak_bytes / 1e9:9.2f}{r.error:9.1e}"
        )
    print("speed-up over the fastest peer: float32 {:.2f}, fast {:.2f}".format(*speedups(results)), flush=True)


def print_shares(work: Work, seconds: float, ceilings: Work) -> None:
    arithmetic, memory = work.flops / seconds / ceilings.flops, work.weight_bytes / seconds / ceilings.weight_bytes
    print(f"float32 has {arithmetic:.0%} of a plain product's rate, and {memory:.0%} of the bandwidth for weights")


def time_whole_command(folder: Path, rounds: int) -> None:
    commands: list[list[str | Path]] = [
        [DDIM, "sample", "--steps", "50", "--eta", "0", "--quiet", "--out", folder / "ddim.png"],
        [sys.executable, "-c", DIFFUSERS_SCRIPT, folder / "pipeline", folder / "diffusers.png"],
    ]
    seconds = [[run_measured(command)[1] for command in commands] for _ in range(rounds)]
    ours, theirs = map(statistics.median, zip(*seconds, strict=True))
    print(f"\n16 digits, whole command: ddim {ours:.2f} s, diffusers {theirs:.2f} s, {theirs / ours:.1f} times")


def describe_processor() -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {name.strip(): value.strip() for name, _, value in lines}
    return f"{facts.get('model name')}, family {facts.get('cpu family')} model {facts.get('model')}, {CORES} cores"


def main() -> None:
    arguments = parse_arguments()
    warnings.simplefilter("ignore")
    os.environ.update({"TQDM_DISABLE": "1", "HF_HUB_OFFLINE": "1"} | (AVX2_ONLY if arguments.avx2 else {}))
    ceilings = machine_ceilings()
    print(f"{describe_processor()}: {ceilings.flops / 1e9:.0f} GFLOP/s, {ceilings.weight_bytes / 1e9:.0f} GB/s")
    cases: dict[str, list[Result]] = {}
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            model = MODELS[name].save(folder)
            for count in MODELS[name].steps_by_count:
                if count in (arguments.counts or [count]):
                    work = prepare_case(name, count, folder)
                    results = cases[f"{name} x{count}"] = run_case(name, count, model, folder, arguments)
                    print_case(name, count, results)
                    print_shares(work, results[-2].median, ceilings)
            if name == "mnist":
                time_whole_command(folder, arguments.rounds)
    if pictures := [results for case, results in cases.items() if MODELS[case.split()[0]].is_picture]:
        means = map(statistics.geometric_mean, zip(*map(speedups, pictures), strict=True))
        print("\ngeometric mean of the speed-ups on pictures: float32 {:.2f}, fast {:.2f}".format(*means))
    if not arguments.no_accuracy:
        with tempfile.TemporaryDirectory() as temporary:
            accuracy.report(Path(temporary))
    if arguments.json:
        arguments.json.write_text(json.dumps({case: [asdict(r) for r in results] for case, results in cases.items()}))


if __name__ == "__main__":
    main()
