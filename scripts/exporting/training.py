"""The flags that say how a model was trained."""

import argparse
import csv
from pathlib import Path

import numpy as np

from exporting import ExportError, Record

FORMAT = 2
CURVES = ("linear", "scaled-linear", "cosine", "sigmoid")
PLAIN_FLAGS = (
    "shape",
    "train_steps",
    "beta_start",
    "beta_end",
    "zero_terminal_snr",
    "prediction",
    "timestep_input",
    "variance_output",
    "range",
    "clip",
    "classes",
    "null_class",
)


def parse_classes(text: str) -> int | list[str]:
    return int(text) if text.isdigit() else [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("how the model was trained")
    flags.add_argument("--shape", type=lambda text: [int(n) for n in text.lower().split("x")], help="such as 3x32x32")
    flags.add_argument("--train-steps", type=int)
    flags.add_argument("--schedule", help=f"{', '.join(CURVES)}, adm-linear, lucidrains-sigmoid or an .npy of betas")
    flags.add_argument("--beta-start", type=float)
    flags.add_argument("--beta-end", type=float)
    flags.add_argument("--zero-terminal-snr", action="store_true", default=None)
    flags.add_argument("--prediction", choices=("eps", "x0", "v"))
    flags.add_argument("--timestep-input", choices=("int64", "float", "rescaled"))
    flags.add_argument("--variance-output", choices=("range", "value", "log"))
    flags.add_argument("--range", type=lambda text: [float(end) for end in text.split(",")], help="as in --range=0,1")
    flags.add_argument("--clip", action=argparse.BooleanOptionalAction, help="whether x0 is clamped by default")
    flags.add_argument("--classes", type=parse_classes, help="how many, or their names as a line of CSV")
    flags.add_argument("--null-class", type=int)


def betas_of(schedule: str, train_steps: int | None) -> list[float]:
    """For the schedules that ddim has no name for."""
    if Path(schedule).is_file():
        return np.load(schedule).astype(float).ravel().tolist()
    if schedule not in ("adm-linear", "lucidrains-sigmoid"):
        raise ExportError(f"--schedule {schedule} is neither a known name nor a file")
    if train_steps is None:
        raise ExportError(f"--schedule {schedule} needs --train-steps")
    if schedule == "adm-linear":
        return (np.linspace(1e-4, 0.02, train_steps) * 1000 / train_steps).tolist()
    sigmoid = 1 / (1 + np.exp(-np.linspace(-3, 3, train_steps + 1)))
    alpha_bar = sigmoid[-1] - sigmoid
    return np.minimum(1 - alpha_bar[1:] / alpha_bar[:-1], 0.999).tolist()


def train_steps_of(record: Record) -> int | None:
    if "betas" in record or "train_steps" in record or "scheduler" not in record:
        return record.get("train_steps") or len(record.get("betas", ())) or None
    scheduler = record["scheduler"]
    return len(scheduler.get("trained_betas") or ()) or scheduler.get("num_train_timesteps", 1000)


def given_fields(arguments: argparse.Namespace) -> Record:
    return {name: value for name in PLAIN_FLAGS if (value := getattr(arguments, name)) is not None}


def complete(stored: Record, arguments: argparse.Namespace) -> Record:
    """Lays the flags over what the source says of itself."""
    if stored.get("format", FORMAT) > FORMAT:
        raise ExportError(f"the model's ddim.json has format {stored['format']}; update ddim")
    if stored.get("format") == 1 and stored.get("clip"):  # There it says no more than an absent field does.
        del stored["clip"]
    record: Record = stored | given_fields(arguments) | {"format": FORMAT}
    if arguments.schedule:
        record.pop("betas", None)
        record.pop("schedule", None)
        if arguments.schedule in CURVES:
            record["schedule"] = arguments.schedule
        else:
            record["betas"] = betas_of(arguments.schedule, train_steps_of(record))
            record["train_steps"] = len(record["betas"])
    present = record.keys() | ({"schedule", "train_steps"} if record.keys() & {"betas", "scheduler"} else set())
    if missing := [
        f"--{name.replace('_', '-')}" for name in ("shape", "train_steps", "schedule") if name not in present
    ]:
        raise ExportError(f"the model does not say how it was trained; give {', '.join(missing)}")
    return record
