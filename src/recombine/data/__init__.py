"""Tables, the stores of their inputs, and the built-in and official sets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recombine.data.loading import load
    from recombine.data.roles import require_targets
    from recombine.data.sources import read_source

__all__ = ["load", "read_source", "require_targets"]

# Imported on first use, so that reading one table does not load every reader.
_HOMES = {"load": "loading", "read_source": "sources", "require_targets": "roles"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
