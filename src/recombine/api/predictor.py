"""A stored model, applied to new inputs a block at a time."""

import os
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from PIL import Image

from recombine.api.familiarity import familiarity
from recombine.api.outliers import finds_outliers, predict_and_judge
from recombine.api.reliability import COMBINATIONS, Reliability
from recombine.api.resolve import Data
from recombine.core.dataset import Target
from recombine.core.errors import InputError, error_context
from recombine.core.files import PathLike
from recombine.core.kind import Source
from recombine.core.settings import DataSettings, FitSettings
from recombine.core.store import BLOCK_ROWS, Rows, Store
from recombine.data.sources import stream_source, table_source
from recombine.data.tables import as_table
from recombine.data.tables.cells import follow_style
from recombine.estimators.spec import ModelSpec
from recombine.features.blocks import spans
from recombine.models.outputs import output_width
from recombine.models.runtime.batches import BatchLoader
from recombine.models.runtime.runtime import Runtime
from recombine.runs.models import StoredModel, load_model, read_memory
from recombine.scoring.intervals import COVERAGE
from recombine.scoring.predictions import Prediction
from recombine.scoring.ranges import far_answers

# Besides DATA: SMILES, vectors, or images and their paths.
Inputs: TypeAlias = Data | pd.Series | list | tuple | np.ndarray | Image.Image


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
    # Whether `frame` holds the inputs, or names their files.
    shows_inputs: bool = False

    @property
    def readable(self) -> np.ndarray:
        return self.errors == ""


class Reader:
    """Reads new inputs as a model of this specification takes them."""

    def __init__(self, spec: ModelSpec, device: str) -> None:
        self.spec = spec
        self.runtime = Runtime.choose(FitSettings(device=device, backbone=spec.settings.backbone))

    def _sources(self, data: Inputs, input: str | None, **reading: str | None) -> Iterator[Source]:
        usual, inputs = self.spec.input, self.spec.kind.input_columns(self.spec.preparation)
        if isinstance(data, str | os.PathLike):
            settings = DataSettings.parse({"data": data, "input": input, "inputs": inputs, **reading})
            return stream_source(settings, BLOCK_ROWS, usual)
        if isinstance(data, pd.DataFrame):
            frame = as_table(data)
            column = input or (usual if usual in frame else None)
            return iter([table_source(frame, None, column, False, bool(inputs), reading.get("root"))])
        if isinstance(data, Sized) and not len(data):
            raise InputError("There is nothing to predict: the inputs are empty.")
        return iter([self.spec.kind.from_values(data)])

    def blocks(
        self, data: Inputs, input: str | None, pattern: str | None, **reading: str | None
    ) -> Iterator[Block]:
        done = 0
        for source in self._sources(data, input, pattern=pattern, **reading):
            store = self._store_of(source)
            unshown = [] if self.spec.kind.repeats_input else [source.defaults.get("input")]
            frame = source.frame.drop(columns=unshown, errors="ignore")
            shown = source.defaults.get("input") in frame or bool(
                self.spec.kind.input_columns(self.spec.preparation)
            )
            for start in range(0, len(source.frame), store.block_rows):
                rows = np.arange(start, min(start + store.block_rows, len(source.frame)))
                block = self._block(frame.iloc[rows].set_axis(done + rows), store, rows)
                yield replace(block, shows_inputs=shown)
            done += len(source.frame)

    def _store_of(self, source: Source) -> Store:
        kind = self.spec.kind
        follow_style(source.frame, self.spec.schema)
        source.store = kind.store_for(source, self.spec.preparation)
        if source.store is None or source.store.modality != kind.name:
            raise InputError(
                f"This model reads {kind.name}s, and {source.name} holds none. "
                f"Name the column of {kind.cells} with --input. A list needs a header."
            )
        return source.store

    def _block(self, frame: pd.DataFrame, store: Store, rows: Rows) -> Block:
        store.prefetch(self.spec.preparation)
        problems = store.problems(rows)
        errors = np.array([problems.get(row, "") for row in rows.tolist()], object)
        readable = rows[errors == ""]
        if not len(readable):
            return Block(frame, errors, None, store, rows)
        loader = BatchLoader(store.open(readable, self.spec.preparation), self.runtime.device)
        return Block(frame, errors, loader, store, rows)


class Predictor(Reader):
    def __init__(self, run: PathLike | StoredModel, device: str, trust_code: bool) -> None:
        self.run = "this model" if isinstance(run, StoredModel) else Path(run)
        if not isinstance(run, StoredModel):
            run = StoredModel(*load_model(Path(run), trust_code), read_memory(Path(run)))
        model, spec, self.memory = run
        super().__init__(spec, device)
        self.model = self.runtime.place(model)
        with error_context(f"model.json and model.safetensors in {self.run} are damaged or do not match"):
            stored = self.spec.reliability
            self.reliability = (
                Reliability.from_json(stored, self.memory.pop(COMBINATIONS)) if stored else None
            )

    def probabilities(self, block: Block) -> dict[str, np.ndarray]:
        """`prob_<target>_<level>` for every level of every target that has some."""
        expected = np.full((len(block.rows), self.spec.outputs().width), np.nan)
        if block.loader:
            expected[block.readable] = self.spec.estimator.expectations(self.model, block.loader)
        return {
            f"prob_{target.name}_{level}": values
            for target, chances in level_chances(self.spec.targets, expected.round(6)).items()
            for level, values in zip(target.levels, chances.T, strict=True)
        }

    def columns(self, block: Block, coverage: float = COVERAGE) -> dict[str, np.ndarray]:
        """The block's predictions, and how familiar its inputs are."""
        estimator = self.spec.estimator
        parts = np.full((len(Prediction._fields), len(block.rows), len(self.spec.targets)), np.nan)
        with error_context(f"The model's files in {self.run} are damaged"):
            familiar = familiarity(block.store, block.rows, self.memory)
            if finds_outliers(self.memory):
                familiar.setdefault("outside", np.full(len(block.rows), "", object))
            if block.loader:
                found, outliers = predict_and_judge(self.spec, self.model, self.memory, block.loader)
                parts[:, block.readable] = tuple(found)
                for row, reason in zip(np.flatnonzero(block.readable), outliers, strict=False):
                    familiar["outside"][row] = "; ".join(filter(None, [familiar["outside"][row], reason]))
        prediction = Prediction(*parts)
        columns = estimator.columns(self.spec, prediction) | familiar
        if self.reliability:
            columns |= self.reliability.columns(
                self.spec, block.frame, block.store, block.rows, prediction, familiar, coverage
            )
        if "novelty" in columns:
            columns["novelty"] = np.where(block.readable, columns["novelty"], "")
        if self.spec.ranges:
            reasons = columns.pop("outside", np.full(len(block.rows), ""))
            columns["outside"] = far_answers(self.spec.targets, self.spec.ranges, prediction.values, reasons)
        for target in filter(lambda target: target.log, self.spec.targets):
            for name in columns.keys() & {f"{prefix}_{target.name}" for prefix in ("pred", "low", "high")}:
                columns[name] = target.in_units(columns[name])
        return columns


def level_chances(targets: Sequence[Target], expected: np.ndarray) -> dict[Target, np.ndarray]:
    """From a model's expectations [rows, outputs]: [rows, levels] for each target that has levels."""
    own = zip(targets, (expected[:, span] for span in spans(list(map(output_width, targets)))), strict=True)
    return {t: np.hstack([1 - each, each]) if t.kind == "binary" else each for t, each in own if t.levels}
