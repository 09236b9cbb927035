"""Inputs as the page shows them."""

import io
from functools import singledispatch
from typing import Any

import numpy as np

from recombine.core.pictures import data_uri, thumbnail
from recombine.core.store import Rows, Store
from recombine.data.inputs.images.store import ImageStore
from recombine.data.inputs.mixed import MixedStore
from recombine.data.inputs.molecules import MoleculeStore
from recombine.data.inputs.sound.store import SoundStore
from recombine.data.inputs.text.store import TextStore
from recombine.data.sets.scenes.store import SceneStore

SHOWN_CHARACTERS, PLAYED_RATE = 600, 16000


@singledispatch
def pictures(store: Store | None, rows: Rows, preparation: dict[str, Any]) -> list[str] | None:
    """The rows as data URIs, where they can be drawn or played."""
    return None


@pictures.register
def _images(store: ImageStore | SceneStore, rows: Rows, preparation: dict[str, Any]) -> list[str]:
    return list(map(thumbnail, store.open(rows, preparation).take(np.arange(len(rows)))))


@pictures.register
def _molecules(store: MoleculeStore, rows: Rows, preparation: dict[str, Any]) -> list[str] | None:
    return (
        [data_uri(store.drawing(row).encode(), "svg+xml") for row in rows] if store.has_structures else None
    )


@pictures.register
def _sounds(store: SoundStore, rows: Rows, preparation: dict[str, Any]) -> list[str]:
    import soundfile

    def played(row: int) -> str:
        wave = store.beginning(row, PLAYED_RATE)
        soundfile.write(
            file := io.BytesIO(), 0.9 * wave / max(np.abs(wave).max(), 0.03), PLAYED_RATE, format="MP3"
        )
        return data_uri(file.getvalue(), "mpeg", "audio")

    return list(map(played, rows))


@pictures.register
def _mixed(store: MixedStore, rows: Rows, preparation: dict[str, Any]) -> list[str] | None:
    """Of the first input that has some."""
    each = (
        pictures(own, rows, preparation["others"][name]["preparation"]) for name, own in store.others.items()
    )
    return next(filter(None, each), None)


def excerpt(store: Store | None, row: int) -> dict[str, str]:
    """The beginning of a row's `text`, if it is one."""
    if not isinstance(store, TextStore):
        return {}
    return {"text": store.cells[row][:SHOWN_CHARACTERS] + "…" * (len(store.cells[row]) > SHOWN_CHARACTERS)}
