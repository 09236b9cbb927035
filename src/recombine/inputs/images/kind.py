"""Images as a kind of input."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recombine.core import Dataset, Given, InputKind, Inputs, Rows, Source, Store
from recombine.errors import InputError, log
from recombine.inputs.arrays import ARRAY_ENDINGS, list_arrays
from recombine.inputs.images import published, recipes, store
from recombine.inputs.images.export import add_preparation
from recombine.inputs.images.files import IMAGE_ENDINGS, is_path_column, read_files, table_store
from recombine.inputs.images.memory import MemoryStore, is_picture
from recombine.inputs.images.pixels import FOREIGN_ENDINGS
from recombine.inputs.images.stacks import read_stack
from recombine.pictures import thumbnail
from recombine.settings import DataSettings
from recombine.settings.layers import asks_for_steps
from recombine.tables.cells import spell

FAINT = 20
TRIED_IMAGES = 5


class Images(InputKind):
    cells = "image paths"
    spatial = True
    backbones: Mapping[str, str] = {
        "mlp": "recombine.models.images:mlp",
        "cnn4": "recombine.models.images:cnn4",
        "resnet-small": "recombine.models.images:resnet_small",
        "resnet18": "recombine.models.images:resnet18",
    }

    def read(self, path: Path, settings: DataSettings, rows: int | None) -> Iterator[Source] | None:
        name = path.name.lower()
        if path.is_dir() or name.endswith(IMAGE_ENDINGS + FOREIGN_ENDINGS):
            return iter([read_files(path, settings.pattern, cache=rows is None)])
        return iter([read_stack(path, list_arrays(path))]) if name.endswith(ARRAY_ENDINGS) else None

    def find_columns(self, frame: pd.DataFrame) -> list[str]:
        return [name for name in frame.columns if is_path_column(frame[name])]

    def holds(self, frame: pd.DataFrame, column: str, table: Path | None) -> bool:
        """Also for images whose names have no ending."""
        first = spell(frame[column].iloc[0])[:1000]
        names_a_file = bool(first) and os.access((table.parent if table else Path()) / first, os.F_OK)
        return names_a_file or super().holds(frame, column, table)

    def store(self, frame: pd.DataFrame, column: str, table: Path | None, cache: bool) -> Store:
        return table_store(frame, column, table, cache)

    def from_values(self, values: Any) -> Source:
        if getattr(values, "ndim", 1) == 3 and values.shape[2] in (1, 3, 4):
            raise InputError(
                f"An array of shape {list(values.shape)} looks like one image. Put it in a list."
            )
        values = [values] if is_picture(values) and getattr(values, "ndim", 2) == 2 else list(values)
        if any(map(is_picture, values)):
            return Source("the list", pd.DataFrame(index=range(len(values))), MemoryStore(values))
        frame = pd.DataFrame({"path": values})
        return Source("the list", frame, self.store(frame, "path", None, cache=False))

    def portable(self, frame: pd.DataFrame, column: str) -> list[Any]:
        """A frame's paths count from the working folder, and a file's from its own."""
        return [str(Path(name).absolute()) if name else "" for name in map(spell, frame[column])]

    def describe(self, store: Store, settings: DataSettings) -> str:
        first = np.arange(min(getattr(store, "count", 1), TRIED_IMAGES))
        if len(problems := store.problems(first)) == len(first):
            return f", of which the first cannot be read ({problems[0]})"
        form = store.preparation(settings, first)
        return f", read as {form['side']} x {form['side']} {'grey' if form['channels'] == 1 else 'colour'}"

    def copy_is(self, dataset: Dataset) -> str:
        return "the same picture, perhaps saved again"

    def recipe(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        kinds = {target.kind for target in dataset.targets}
        usual = recipes.for_classes(given) if kinds == {"class"} else recipes.for_numbers(kinds, given)
        return usual if asks_for_steps(given) else usual | {"model": "adaptive"}

    def fewest_steps(self, dataset: Dataset, edition: int) -> int:
        return recipes.FEWEST_STEPS * (
            edition > 1 and any(target.kind == "number" for target in dataset.targets)
        )

    def preset(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        return published.preset(dataset, given)

    def rivals(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        ours = [] if "init" in given else ["factored"]
        if ours and not asks_for_steps(given, beside_others=True):
            ours += ["probe"] * (given.get("encoder") != "none") + ["adaptive"]
        return super().rivals(dataset, given) + [{"model": model} for model in ours]

    def example(self, preparation: dict[str, Any]) -> Inputs:
        """Bright boxes on darker ground: on plain noise, a model that looks for an object decides by ties."""
        shape, channels = store.image_size(preparation), preparation["channels"]
        side = min(shape)
        random = np.random.default_rng(0)
        images = random.integers(0, 30, (5, *shape, channels), np.uint8)
        for image in images:
            (top, left), size = random.integers(0, max(side // 2, 1), 2), side // 3
            image[top : top + size, left : left + size] += random.integers(120, 220, channels, np.uint8)
        return store.Images(images, np.arange(len(images)))

    def check(self, inputs: Inputs) -> None:
        pixels = inputs.take(np.unique(np.linspace(0, len(inputs) - 1, 64, dtype=np.int64)))
        if pixels.max() - pixels.min() < FAINT:
            log.warning(
                f"The images are nearly blank: as read, their pixels span only {pixels.min()} to {pixels.max()} of "
                "255. 16-bit files count up to 65,535, and what is transparent is laid on white. "
                "Rescale or flatten them."
            )

    def export(self, onnx: Any, graph: Any, preparation: dict[str, Any]) -> None:
        add_preparation(onnx, graph, preparation)

    def pictures(self, store: Store, rows: Rows, preparation: dict[str, Any]) -> list[str]:
        return list(map(thumbnail, store.open(rows, preparation).take(np.arange(len(rows)))))
