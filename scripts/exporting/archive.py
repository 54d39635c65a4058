"""Writes TorchScript archives."""

import io
import json
import zipfile
from pathlib import Path

import torch

from exporting import Record


def save(script: torch.jit.ScriptModule, record: Record | None, path: Path) -> None:
    """Leaves out the debug records, which hold the source paths of the machine that traced the model."""
    saved = io.BytesIO()
    torch.jit.save(script, saved, _extra_files={"ddim.json": json.dumps(record, indent=2)} if record else {})
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.part")
    try:
        with zipfile.ZipFile(saved) as source, zipfile.ZipFile(partial, "w") as target:
            for name in source.namelist():
                if not name.endswith(".debug_pkl"):
                    target.writestr(zipfile.ZipInfo(name), source.read(name))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
