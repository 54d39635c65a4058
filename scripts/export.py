"""Write a model as a TorchScript file that carries its ddim.json.

    export.py DIFFUSERS_FOLDER model.pt
    export.py module:factory model.pt --checkpoint ema.pt --shape 3x32x32 --train-steps 1000 --schedule linear
    export.py traced.pt model.pt --shape 1x28x28 --train-steps 300 --schedule cosine

A diffusers autoencoder folder gives a file for `ddim sample --decoder`.
"""

import argparse
import json
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from exporting import ExportError, archive, sources, tracing, training


class Once(argparse.Action):
    """A second value would silently replace the first."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: Any, *_: Any) -> None:  # type: ignore[override]
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{self.option_strings[0]} is given twice")
        setattr(namespace, self.dest, value)


def parse_arguments(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.register("action", None, Once)
    parser.add_argument("source", help="a diffusers folder, a TorchScript file, MODULE:FACTORY or FILE.py:FACTORY")
    parser.add_argument("out", type=Path)
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    parser.add_argument("--arguments", type=json.loads, help="the factory's keyword arguments, as JSON")
    parser.add_argument("--checkpoint", type=Path, help="a torch.save or safetensors file with the weights")
    parser.add_argument("--weights", help="which weights in it, where there are several (default: the EMA)")
    parser.add_argument(
        "--condition", type=Path, action="append", default=[], help="an .npy example of a further input"
    )
    training.add_flags(parser)
    return parser.parse_args(words)


def export(arguments: argparse.Namespace) -> None:
    if arguments.out.exists() and not arguments.overwrite:
        raise ExportError(f"{arguments.out} exists; choose another name or add --overwrite")
    if arguments.weights and not arguments.checkpoint:
        raise ExportError("--weights chooses among those of a --checkpoint")
    source = sources.load(arguments.source, arguments.arguments or {}, arguments.checkpoint, arguments.weights)
    if source.is_decoder and (arguments.schedule or training.given_fields(arguments)):
        raise ExportError("a decoder has no use for the flags that say how a model was trained; drop them")
    record = source.record if source.is_decoder else training.complete(source.record, arguments)
    conditions = [torch.from_numpy(np.load(path)[:1]) for path in arguments.condition]

    def make_inputs(batch: int) -> tuple[torch.Tensor, ...]:
        return tracing.example_inputs(record, batch, conditions)

    script = tracing.checked_script(source.network, make_inputs)
    archive.save(script, None if source.is_decoder else record, arguments.out)


def main(words: list[str] | None = None) -> int:
    warnings.filterwarnings("ignore", category=torch.jit.TracerWarning)
    warnings.filterwarnings("ignore", message=".*torch.jit.*")
    try:
        export(parse_arguments(words))
    except (ExportError, OSError) as error:
        print(f"export.py: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
