"""A stored model, applied to new inputs a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from recombine.core import Rows, Source, Store
from recombine.data.sources import stream_source, table_source
from recombine.errors import InputError
from recombine.files import PathLike
from recombine.inputs.molecules.store import MoleculeStore, needed_by
from recombine.jobs.resolve import Data
from recombine.jobs.runs import load_model, read_neighbours
from recombine.settings import DataSettings, FitSettings
from recombine.tables import as_table
from recombine.training.batches import BatchLoader
from recombine.training.runtime import Runtime

BLOCK_ROWS = 8192
# Besides DATA: SMILES, or the paths of images.
Inputs: TypeAlias = Data | pd.Series | list | tuple


@dataclass(frozen=True)
class Block:
    """Consecutive input rows. `frame` is indexed by row number; `loader` serves those whose error is empty.

    `rows` are their numbers in `store`, which may hold only a piece of the input.
    """

    frame: pd.DataFrame
    errors: np.ndarray
    loader: BatchLoader | None
    store: Store
    rows: Rows

    @property
    def readable(self) -> np.ndarray:
        return self.errors == ""


class Predictor:
    def __init__(self, run: PathLike, device: str, trust_code: bool) -> None:
        model, self.spec = load_model(Path(run), trust_code)
        self.runtime = Runtime.choose(FitSettings(device=device, backbone=self.spec.settings.backbone))
        self.model = self.runtime.place(model)
        self.neighbours = read_neighbours(Path(run))

    def nearest_similarity(self, block: Block) -> np.ndarray:
        """Each molecule's similarity to the nearest one in training."""
        if self.neighbours and isinstance(block.store, MoleculeStore) and block.store.has_structures:
            return self.neighbours.nearest(block.store.packed("fingerprint"), block.rows)
        return np.full(len(block.rows), np.nan)

    def blocks(self, data: Inputs, input: str | None, pattern: str | None) -> Iterator[Block]:
        usual = self.spec.input
        if isinstance(data, pd.Series | list | tuple):
            input = "smiles" if self.spec.modality == "molecule" else "path"
            data = pd.DataFrame({input: list(data)})
        if isinstance(data, pd.DataFrame):
            frame = as_table(data)
            sources = iter(
                [table_source(frame, None, input or (usual if usual in frame else None), cache=False)]
            )
        else:
            settings = DataSettings.parse({"data": data, "input": input, "pattern": pattern})
            sources = stream_source(settings, BLOCK_ROWS, usual)
        done = 0
        for source in sources:
            store = self._store_of(source)
            for start in range(0, len(source.frame), BLOCK_ROWS):
                rows = np.arange(start, min(start + BLOCK_ROWS, len(source.frame)))
                yield self._block(source.frame.iloc[rows].set_axis(done + rows), store, rows)
            done += len(source.frame)

    def _store_of(self, source: Source) -> Store:
        modality = self.spec.modality
        if source.store is None or source.store.modality != modality:
            column = "SMILES" if modality == "molecule" else "image paths"
            raise InputError(
                f"This model reads {modality}s, and {source.name} holds none. Name the column of {column} with --input."
            )
        return source.store

    def _block(self, frame: pd.DataFrame, store: Store, rows: Rows) -> Block:
        if isinstance(store, MoleculeStore) and store.has_structures:
            store.prepare(*needed_by(self.spec.preparation), "fingerprint")
        problems = store.problems(rows)
        errors = np.array([problems.get(row, "") for row in rows.tolist()], object)
        readable = rows[errors == ""]
        if not len(readable):
            return Block(frame, errors, None, store, rows)
        loader = BatchLoader(store.open(readable, self.spec.preparation), self.runtime.device)
        return Block(frame, errors, loader, store, rows)
