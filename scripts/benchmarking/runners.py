"""Each engine runs in a process of its own, so that its memory and threads are its own."""

import contextlib
import itertools
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarking import ROOT
from benchmarking.models import TIMESTEP

DDIM = Path(os.environ.get("DDIM_COMMAND", ROOT / "build" / "ddim"))


@dataclass
class Result:
    engine: str
    error: float = 0
    """Of one call, relative to PyTorch's float32."""
    whole_seconds: float = 0
    """From the start of the process to the end of a run."""
    peak_bytes: int = 0
    call_seconds: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.call_seconds)


# A child's peak starts at its parent's size, so a small process goes between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def run_measured(command: list[str | Path]) -> tuple[str, float, int]:
    """Returns the command's output, seconds and peak memory."""
    lines = subprocess.check_output([sys.executable, "-c", MEASURE, *command], text=True).splitlines()
    seconds, peak = lines[-1].split()
    return "\n".join(lines[:-1]), float(seconds), int(peak)


class DdimBatch:
    """One `ddim batch`, which keeps its engines from turn to turn as the peers do."""

    def __init__(self, model: Path) -> None:
        self.model = model
        self.folder = Path(tempfile.mkdtemp(dir=model.parent))
        self.jobs = itertools.count()
        self.process = subprocess.Popen([DDIM, "batch", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, *flags: object) -> tuple[float, Path]:
        """Returns the file, after the seconds from the first call to the last sample written."""
        out = self.folder / f"{next(self.jobs)}.npy"
        print(shlex.join(map(str, ["--model", self.model, *flags, "--out", out])), file=self.process.stdin, flush=True)
        assert self.process.stdout
        summary = json.loads(self.process.stdout.readline())
        if summary.get("engine") != "tuned":
            raise RuntimeError(summary.get("error", "ddim ran the model in LibTorch"))
        return float(summary["seconds"]), out

    def answer(self, *flags: object) -> np.ndarray:
        """One step of an x0 predictor returns the network's own answer."""
        return np.load(self.run(*flags, "--timesteps", TIMESTEP, "--prediction", "x0", "--clip", "none")[1])

    def close(self) -> None:
        self.process.communicate()


class Ddim:
    """Times the real command, so a call includes the sampler's update and its share of writing the samples."""

    def __init__(self, model: Path, folder: Path, steps: int, precision: str, flags: list[str]) -> None:
        self.result = Result(f"ddim {precision}")
        self.steps = steps
        self.flags = ["--precision", precision, "--noise", str(folder / "x.npy"), *flags]
        with contextlib.closing(DdimBatch(model)) as first:
            found, expected = first.answer(*self.flags), np.load(folder / "expected.npy")
        self.result.error = float(np.linalg.norm(found - expected) / np.linalg.norm(expected))
        whole = ["sample", "--steps", str(steps), "--out", str(folder / "out.npy"), "--overwrite", "--quiet"]
        _, self.result.whole_seconds, self.result.peak_bytes = run_measured(
            [DDIM, *whole, "--model", model, *self.flags]
        )
        self.warm = DdimBatch(model)
        self.warm.run(*self.flags, "--steps", 1)

    def measure(self) -> None:
        self.result.call_seconds.append(self.warm.run(*self.flags, "--steps", self.steps)[0] / self.steps)


class Peer:
    def __init__(self, name: str, model: str, folder: Path, steps: int) -> None:
        self.result = Result(name)
        start = time.perf_counter()
        command = [sys.executable, "-m", "benchmarking.peers", name, model, str(folder), str(steps)]
        with (folder / "peer.log").open("w") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )
        line = self.read_line()
        self.available = bool(line)
        if self.available:
            self.result.error, self.result.whole_seconds = float(line), time.perf_counter() - start
            status = Path(f"/proc/{self.process.pid}/status").read_text()
            self.result.peak_bytes = int(status.split("VmHWM:")[1].split()[0]) * 1024
            self.read_line()
        elif self.process.wait() != 0:
            print(f"{name} failed: {(folder / 'peer.log').read_text()[-500:]}", flush=True)

    def read_line(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline()

    def measure(self) -> None:
        print(file=self.process.stdin, flush=True)
        self.result.call_seconds.append(float(self.read_line()))

    def close(self) -> None:
        self.process.communicate()
