"""Writes TorchScript archives."""

import io
import json
import zipfile
from pathlib import Path

import torch

from exporting import Record


def aligned_entry(name: str, place: int) -> zipfile.ZipInfo:
    """Its data starts at a multiple of 64 bytes, as PyTorch's does, so that ddim can map it."""
    header = 34 + len(name.encode())  # With the id and length of the extra field.
    padding = -(place + header) % 64
    entry = zipfile.ZipInfo(name)
    entry.extra = b"FB" + padding.to_bytes(2, "little") + bytes(padding)
    return entry


def save(script: torch.jit.ScriptModule, record: Record | None, path: Path) -> None:
    """Leaves out the debug records, which hold the source paths of the machine that traced the model."""
    saved = io.BytesIO()
    torch.jit.save(script, saved, _extra_files={"ddim.json": json.dumps(record, indent=2)} if record else {})
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.part")
    try:
        with zipfile.ZipFile(saved) as source, partial.open("wb") as file, zipfile.ZipFile(file, "w") as target:
            for name in source.namelist():
                if not name.endswith(".debug_pkl"):
                    target.writestr(aligned_entry(name, file.tell()), source.read(name))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
