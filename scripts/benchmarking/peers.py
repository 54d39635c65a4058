"""The other engines, each with its best settings. Run as a module, this serves one of them to the benchmark."""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Call = Callable[[], np.ndarray]
INPUT_NAMES = ["x", "t", "condition"]
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Task:
    model: str
    folder: Path
    inputs: dict[str, np.ndarray]

    @property
    def x(self) -> np.ndarray:
        return self.inputs["x"]

    @property
    def onnx(self) -> str:
        return str(self.folder / "model.onnx")


def torch_calls(task: Task, prepare: Callable[[Any], Any], formats: tuple[str, ...]) -> list[Call]:
    import torch

    torch.set_grad_enabled(False)

    def in_format(name: str) -> Call:
        x, *others = map(torch.from_numpy, task.inputs.values())
        x, network = x.contiguous(memory_format=getattr(torch, name)), prepare(getattr(torch, name))
        return lambda: network(x, *others).numpy()

    channels_last = {4: "channels_last", 5: "channels_last_3d"}.get(task.x.ndim, "contiguous_format")
    return [in_format(name) for name in dict.fromkeys(name.replace("channels_last", channels_last) for name in formats)]


def module_of(task: Task, memory_format: Any) -> Any:
    from benchmarking.models import MODELS

    return MODELS[task.model].module().to(memory_format=memory_format)


def eager(task: Task) -> list[Call]:
    return torch_calls(task, partial(module_of, task), ("contiguous_format", "channels_last"))


def frozen(task: Task) -> list[Call]:
    import torch

    def prepare(memory_format: Any) -> Any:
        return torch.jit.freeze(torch.jit.load(task.folder / "model.pt").eval().to(memory_format=memory_format))

    return torch_calls(task, prepare, ("contiguous_format", "channels_last"))


def compiled(task: Task) -> list[Call]:
    import torch

    def prepare(memory_format: Any) -> Any:
        return torch.compile(module_of(task, memory_format), options={"freezing": True})

    return torch_calls(task, prepare, ("channels_last",))


def onnx_runtime(task: Task) -> list[Call]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(task.onnx, options, providers=["CPUExecutionProvider"])
    return [lambda: session.run(None, task.inputs)[0]]


def openvino_calls(task: Task, hint: str, precision: str) -> list[Call]:
    import openvino

    core = openvino.Core()
    if precision == "bf16" and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return []
    count = len(task.x)

    def in_requests_of(size: int) -> Call:
        model = core.read_model(task.onnx)
        model.reshape({name: [size, *values.shape[1:]] for name, values in task.inputs.items()})
        config: dict[str, Any] = {"PERFORMANCE_HINT": hint, "INFERENCE_PRECISION_HINT": precision}
        if hint == "THROUGHPUT":
            config["NUM_STREAMS"] = min(CORES, count // size)
        compiled = core.compile_model(model, "CPU", config)
        if size == count:
            request = compiled.create_infer_request()
            return lambda: request.infer(task.inputs, share_inputs=True, share_outputs=True)[0]
        queue = openvino.AsyncInferQueue(compiled)
        answer = np.empty_like(task.x)
        queue.set_callback(lambda request, rows: answer.__setitem__(rows, request.get_output_tensor().data))

        def call() -> np.ndarray:
            for first in range(0, count, size):
                rows = slice(first, first + size)
                queue.start_async({name: values[rows] for name, values in task.inputs.items()}, rows)
            queue.wait_all()
            return answer

        return call

    if hint == "LATENCY":
        return [in_requests_of(count)]
    return [in_requests_of(size) for size in {1, max(count // CORES, 1)} if count > 1 and count % size == 0]


PEERS: dict[str, Callable[[Task], list[Call]]] = {
    "PyTorch eager": eager,
    "TorchScript frozen": frozen,
    "torch.compile": compiled,
    "ONNX Runtime": onnx_runtime,
    "OpenVINO latency": partial(openvino_calls, hint="LATENCY", precision="f32"),
    "OpenVINO throughput": partial(openvino_calls, hint="THROUGHPUT", precision="f32"),
    "OpenVINO latency bfloat16": partial(openvino_calls, hint="LATENCY", precision="bf16"),
    "OpenVINO throughput bfloat16": partial(openvino_calls, hint="THROUGHPUT", precision="bf16"),
}


def seconds_per_call(call: Call, at_least: float) -> float:
    start, calls = time.perf_counter(), 0
    while calls == 0 or time.perf_counter() - start < at_least:
        call()
        calls += 1
    return (time.perf_counter() - start) / calls


def warm_seconds(call: Call) -> float:
    """A call of over a second needs no warming up to be told from another."""
    first = seconds_per_call(call, 0.2)
    return first if first > 1 else seconds_per_call(call, 0.3)


def serve(peer: str, model: str, folder: Path, steps: int) -> None:
    """Reports after a first run of `steps` calls, then times its best variant each time that a line arrives."""
    files = {name: folder / f"{name}.npy" for name in INPUT_NAMES}
    task = Task(model, folder, {name: np.load(file) for name, file in files.items() if file.exists()})
    variants = PEERS[peer](task)
    if not variants:
        return
    for _ in range(steps):
        answer = variants[0]()
    expected = np.load(folder / "expected.npy")
    print(json.dumps(float(np.linalg.norm(answer - expected) / np.linalg.norm(expected))), flush=True)
    best = min(variants, key=warm_seconds) if len(variants) > 1 else variants[0]
    print("null", flush=True)
    for _ in sys.stdin:
        print(seconds_per_call(best, 0.7), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
