from typing import Any

Record = dict[str, Any]
"""The contents of a ddim.json."""


class ExportError(Exception):
    """A failure whose message names its cause and remedy."""
