"""From a batch of raw inputs to `Blocks`: every featurizer of the row's inputs, through the cache."""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any, NotRequired, Self, TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from recombine.core.kind import InputKind
from recombine.core.progress import Bar
from recombine.core.settings import FitSettings
from recombine.core.store import Inputs, Rows
from recombine.features.base import LEVELS, Featurizer
from recombine.features.blocks import Blocks, BlockTable, Group, Layout
from recombine.features.cache import cached_blocks
from recombine.features.projection import principal_components
from recombine.models.layers import blank_linear
from recombine.models.runtime.batches import BatchLoader
from recombine.models.runtime.devices import CPU

# The projections are fitted on a sample of so many rows, whose raw blocks are all in memory at once.
PROJECTED_FROM = 8000


class Record(TypedDict):
    """What a run stores of one featurizer. `input` names the part of the row that it reads, if there are several."""

    name: str
    input: str
    options: dict[str, Any]
    # The blocks that are read, each with its width; and then, if it is projected, the number of its components.
    blocks: NotRequired[dict[str, list[int]]]


class Extractor(nn.Module):
    """One featurizer, and the projections of its blocks. Those stay on the CPU."""

    def __init__(self, record: Record, kind: InputKind, preparation: dict[str, Any]) -> None:
        super().__init__()
        own_kind, own = kind.parts(preparation)[record["input"]]
        self.featurizer: Featurizer = _class(own_kind, record["name"])(own, **record["options"])
        self.record, self.device = record, CPU
        shapes = record.get("blocks", {}).values()
        self.projections = nn.ModuleList(blank_linear(*shape) for shape in shapes if len(shape) == 2)

    def raw(self, batch: Any) -> dict[str, Tensor]:
        batch, key = (
            batch[self.record["input"]] if self.record["input"] else batch,
            self.featurizer.key_on(self.device),
        )
        if key and not torch.compiler.is_compiling():
            return cached_blocks(self.featurizer, key, batch)
        return {name: block.cpu() for name, block in self.featurizer(batch).items()}

    def forward(self, batch: Any) -> Blocks:
        return self.joined(self.raw(batch))

    def joined(self, raw: dict[str, Tensor]) -> Blocks:
        blocks = [raw[name] for name in self.record["blocks"]]
        if self.projections:
            blocks = [project(block) for project, block in zip(self.projections, blocks, strict=True)]
        if LEVELS in raw:
            return Blocks(raw[LEVELS], torch.cat([raw[LEVELS][:, :0].float(), *blocks], 1))
        return Blocks.of(torch.cat(blocks, 1))

    @property
    def groups(self) -> list[Group]:
        prefix = f"{self.record['input']}: " if self.record["input"] else ""
        widths = {prefix + name: shape[-1] for name, shape in self.record["blocks"].items()}
        sparse = frozenset(prefix + name for name in self.featurizer.sparse if not self.projections)
        return self.featurizer.groups or [Group(widths, sparse=sparse)]


class Features(nn.Module):
    def __init__(self, records: Sequence[Record], kind: InputKind, preparation: dict[str, Any]) -> None:
        super().__init__()
        self.extractors: Any = nn.ModuleList(Extractor(record, kind, preparation) for record in records)

    @classmethod
    def choose(
        cls, kind: InputKind, preparation: dict[str, Any], settings: FitSettings, only_first: bool
    ) -> Self:
        """Of each input, the featurizers that its kind names, or `only_first` of them."""
        records = []
        for input, (own_kind, own) in kind.parts(preparation).items():
            offered = {name: _class(own_kind, name).options(own, settings) for name in own_kind.featurizers}
            chosen = [
                Record(name=name, input=input, options=each)
                for name, each in offered.items()
                if each is not None
            ]
            records += chosen[:1] if only_first else chosen
        return cls(records, kind, preparation)

    @property
    def records(self) -> list[Record]:
        return [extractor.record for extractor in self.extractors]

    @property
    def layout(self) -> Layout:
        return Layout(group for extractor in self.extractors for group in extractor.groups)

    def place(self, device: torch.device) -> None:
        for extractor in self.extractors:
            extractor.featurizer.to(device)
            extractor.device = device

    def forward(self, batch: Any) -> Blocks:
        return Blocks.side_by_side([extractor(batch) for extractor in self.extractors])

    @torch.no_grad()
    def prefetch(self, inputs: Inputs) -> None:
        """Fill the cache."""
        if cached := [each for each in self.extractors if each.featurizer.key_on(each.device)]:
            loader = BatchLoader(inputs, cached[0].device)
            with Bar("computing features", len(loader)) as bar:
                for rows in loader.blocks():
                    batch = loader(rows)
                    for extractor in cached:
                        extractor.raw(batch)
                    bar.add(len(rows))

    @torch.no_grad()
    def fit(
        self, inputs: Inputs, rows: Rows, components: tuple[int, int] | None, only_main: bool
    ) -> BlockTable:
        """Find the blocks and fit their projections. Returns the table of these rows.

        `components` holds how many to keep of all blocks together, and of each at least. With None, the blocks stay
        as they are.
        """
        loader = BatchLoader(inputs, self.extractors[0].device)
        for extractor in self.extractors:
            widths = {
                name: block.shape[1]
                for name, block in extractor.raw(loader(rows[:1])).items()
                if name != LEVELS
            }
            names = [extractor.featurizer.main or list(widths)[-1]] if only_main else widths
            extractor.record["blocks"] = {name: [widths[name]] for name in names}
        wide = [extractor for extractor in self.extractors if components and not extractor.featurizer.groups]
        count = sum(len(extractor.record["blocks"]) for extractor in wide)
        most = max(components[0] // count, components[1]) if components and count else 0
        return BlockTable(
            [
                _projected(extractor, loader, rows, most)
                if extractor in wide
                else _as_they_are(extractor, loader, rows)
                for extractor in self.extractors
            ]
        )


def _class(kind: InputKind, name: str) -> type[Featurizer]:
    named = kind.featurizers[name]
    return resolve_name(named) if isinstance(named, str) else named


def _projected(extractor: Extractor, loader: BatchLoader, rows: Rows, most: int) -> Callable[[Rows], Blocks]:
    order = np.random.default_rng(0).permutation(len(rows))
    sample, rest = np.sort(order[:PROJECTED_FROM]), np.sort(order[PROJECTED_FROM:])
    raw = {name: torch.empty(len(sample), shape[0]) for name, shape in extractor.record["blocks"].items()}
    with Bar("features of the training rows", len(rows)) as bar:
        for at in loader.blocks(np.arange(len(sample))):
            for name, block in extractor.raw(loader(rows[sample[at]])).items():
                if name in raw:
                    raw[name][at] = block
            bar.add(len(at))
        for name, block in raw.items():
            extractor.projections.append(
                projection := principal_components(block, most, extractor.featurizer.keeps_scales)
            )
            extractor.record["blocks"][name].append(projection.out_features)
        features = torch.empty(len(rows), extractor.groups[0].width)
        features[sample] = extractor.joined(raw).features
        del raw
        for at in loader.blocks(np.arange(len(rest))):
            features[rest[at]] = extractor(loader(rows[rest[at]])).features
            bar.add(len(at))
    return BlockTable.of(features).parts[0]


def _as_they_are(extractor: Extractor, loader: BatchLoader, rows: Rows) -> Callable[[Rows], Blocks]:
    def read(positions: Rows) -> Blocks:
        pieces = [extractor(loader(at)) for at in loader.blocks(rows[positions])]
        return Blocks(*map(torch.cat, zip(*pieces, strict=True)))

    return read
