"""Tables, the stores of their inputs, and the built-in and official sets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recombine.data.loading import load as load
    from recombine.data.official.shelf import fetch
    from recombine.data.overview import list_sets as list
    from recombine.data.overview import show
    from recombine.data.roles import require_targets as require_targets
    from recombine.data.sources import read_source as read_source

__all__ = ["fetch", "list", "show"]

# Imported on first use, so that reading one table does not load every reader.
_HOMES = {
    "fetch": "official.shelf:fetch",
    "list": "overview:list_sets",
    "load": "loading:load",
    "read_source": "sources:read_source",
    "require_targets": "roles:require_targets",
    "show": "overview:show",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, _, function = _HOMES[name].partition(":")
    return getattr(import_module(f"{__name__}.{module}"), function)
