"""Time whole commands on a GPU: the first picture, and a large job beside the bare network's rate."""

import argparse
import contextlib
import json
import statistics
import tempfile
from pathlib import Path

from benchmarking.gpu import WARM_UP_CALLS
from benchmarking.models import MODELS
from benchmarking.runners import DDIM, DdimBatch, run_measured

STEPS = 50
BARE_CALLS = 200


def time_first_picture(folder: Path, device: str) -> None:
    for precision in ("float32", "fast"):
        command: list[str | Path] = [DDIM, "sample", "--count", "1", "--device", device, "--precision", precision]
        seconds = [run_measured([*command, "--out", folder / "first.png", "--overwrite"])[1] for _ in range(3)]
        print(f"one MNIST picture in {precision}: {statistics.median(seconds):.2f} s from start to exit", flush=True)


def time_large_job(folder: Path, device: str, count: int, batch: int) -> None:
    model = MODELS["cifar"].save(folder)
    flags = ["--device", device, "--precision", "fast"]
    with contextlib.closing(DdimBatch(model)) as ddim:
        for calls in (WARM_UP_CALLS, BARE_CALLS):
            bare = ddim.run(*flags, "--batch", batch, "--count", batch, "--steps", calls)[0] / calls / batch * STEPS
    job = ["--count", str(count), "--steps", str(STEPS), "--json"]
    output, whole, peak = run_measured([DDIM, "sample", "--model", model, *flags, *job, "--out", folder / "all.npz"])
    sampling = json.loads(output)["seconds"]
    print(f"{count} cifar images at {STEPS} steps, with {peak / 1e9:.1f} GB of the host's memory")
    print(f"at the rate of {BARE_CALLS} calls on one batch of {batch}: {bare * count:.1f} s")
    print(
        f"from the first call to the last image written: {sampling:.1f} s, {bare * count / sampling:.1%} of that rate"
    )
    print(f"from start to exit: {whole:.1f} s, {bare * count / whole:.1%} of that rate", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50_000)
    parser.add_argument("--batch", type=int, default=256, help="of the bare calls")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        time_first_picture(Path(folder), arguments.device)
        time_large_job(Path(folder), arguments.device, arguments.count, arguments.batch)


if __name__ == "__main__":
    main()
