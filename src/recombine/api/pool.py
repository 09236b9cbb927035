"""`plan --pool`: the rows of an unlabelled pool to label next."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.analysis.evidence.pictures import pictures
from recombine.api.known import FINDING, Known, known_levels, known_rows
from recombine.api.labelled import KEY, POOL, inputs_of, keys
from recombine.api.predict import out_of_the_way
from recombine.api.predictor import Block, Predictor, Reader, level_chances
from recombine.api.resolve import Data, ask, open_data
from recombine.core.errors import InputError, log
from recombine.core.files import PathLike, write_text
from recombine.core.settings import DataSettings, FitSettings, Settings
from recombine.core.settings.base import as_list
from recombine.core.store import BLOCK_ROWS, Rows
from recombine.data.inputs.files.kind import FileKind
from recombine.data.labels.levels import match_levels
from recombine.data.sources import stream_source, table_source
from recombine.data.tables import as_table, write_table
from recombine.data.tables.cells import bare, spell
from recombine.data.tables.writing import check_ending
from recombine.estimators.blocks.stack import Stack
from recombine.estimators.spec import ModelSpec
from recombine.features.features import Features
from recombine.models.runtime.batches import BatchLoader
from recombine.page.paths import command_folder, path_from
from recombine.page.picks import MOST_SHOWN, picks_page
from recombine.page.wording import counted
from recombine.planning.pool import choose, rarity, represented, worth_of
from recombine.runs.folder import CONFIG, RunFolder
from recombine.runs.guard import Guard

MOST_PICKS, VECTOR = 2000, "vector"
# The picks are made among so many rows, or twice the budget.
CANDIDATES = 2000


class Candidates(NamedTuple):
    """Rows of the pool: their `lines` in a plan, the `doubt` and the `expected` of the model, features, a rank."""

    lines: pd.DataFrame
    doubt: NDArray
    expected: NDArray
    z: NDArray
    rank: NDArray

    def at(self, rows: Rows) -> "Candidates":
        return Candidates(self.lines.iloc[rows], *(each[rows] for each in self[1:]))

    def followed_by(self, more: "Candidates") -> "Candidates":
        arrays = map(np.concatenate, zip(self[1:], more[1:], strict=True))
        return Candidates(pd.concat([self.lines, more.lines]), *arrays)


def plan_pool(
    pool: Data,
    data: Data | None,
    budget: int,
    run: PathLike | None,
    out: PathLike | None,
    config: PathLike | None,
    trust_code: bool,
    overwrite: bool,
    settings: dict[str, Any],
) -> pd.DataFrame:
    """`plan`, with a `pool`. Beside `out` it writes a page of the picks."""
    if budget > MOST_PICKS:
        raise InputError(f"--pool plans at most {MOST_PICKS:,} rows at a time. Label those, and plan again.")
    guard, files = Guard(overwrite, data, run, pool, config), []
    if out is not None:
        check_ending(Path(out))
        guard.check(*(files := [Path(out), Path(out).with_suffix(".html")]))
    given = ask(
        config, settings | {"data": None if isinstance(data, pd.DataFrame) else data}, trust_code=True
    )
    if run is None:
        reader, embed = _untrained(pool, given)
        stored: dict[str, Any] = {}
    else:
        reader = Predictor(run, given.get("device", "auto"), trust_code)
        stored, embed = RunFolder(run).settings, _embedding(reader)
    asked = Settings.parse({name: stored[name] for name in stored.keys() & {"targets", "factors"}} | given)
    columns = list(dict.fromkeys([*(asked.targets or []), *(asked.factors or [])]))
    if data is not None and not columns:
        dataset, _ = open_data(given, data if isinstance(data, pd.DataFrame) else None)
        columns = [each.name for each in dataset.targets]
        columns += [each.name for each in dataset.factors if each.name not in columns]
    columns = columns or ["label"]
    if data is not None and given.get("data") != stored.get("data"):  # another table is read in its own way
        stored = {name: stored[name] for name in stored.keys() - FINDING}
    known = list(
        known_rows(data, stored | given, Path(run) if run else None, asked.targets or columns, reader.spec)
    )

    # A plan holds the vectors themselves where it is the first table to train on, or its pool is no file.
    kind = reader.spec.kind
    carries = kind.dense and not kind.spatial and (isinstance(pool, pd.DataFrame) or not known)
    candidates = _shortlist(reader, pool, embed, known, max(CANDIDATES, 2 * budget), carries)
    theirs = _embedded(known, reader, embed, candidates.z[:0])
    chances = list(level_chances(reader.spec.targets, candidates.expected).values())
    rare = rarity(candidates.z, theirs, known_levels(known, reader.spec), chances)
    picks = choose(candidates.z, theirs, worth_of(candidates.doubt, rare), budget)
    if len(picks) < budget:
        log.warning(
            f"The pool has only {len(picks):,} different rows that can be read and have no label yet."
        )
    lines = candidates.lines.iloc[picks].reset_index(drop=True)
    if not isinstance(pool, pd.DataFrame) and Path(pool).expanduser().is_dir():
        lines = lines.drop(columns=_mere_folders(lines, known))
    present = set(map(bare, lines.columns))
    blanks = {name: "" for name in columns if bare(name) not in present}
    similar = represented(candidates.z, picks) / len(candidates.z)
    unusual = rare > 2 * rare.min()
    classes = isinstance(reader, Predictor) and all(target.levels for target in reader.spec.targets)
    reasons = [
        _reason(*each, bool(run), classes)
        for each in zip(candidates.doubt[picks], unusual[picks], similar, strict=True)
    ]
    where = {} if isinstance(pool, pd.DataFrame) else {POOL: str(Path(pool).expanduser().resolve())}
    table = lines.assign(**blanks, reason=reasons, **where)
    if carries:
        table[VECTOR] = [f"[{', '.join(map(str, each))}]" for each in table.pop(VECTOR)]
    if files:
        drawn = _pictures(table[:MOST_SHOWN], files[0], reader.spec)
        command = _feeding_back(command_folder(files[1]), files[0], run, pool, given, columns, reader.spec)
        page = picks_page(
            lines.drop(columns=[KEY, VECTOR], errors="ignore").assign(reason=reasons),
            drawn,
            files[0],
            command,
        )
        with guard.writing(*files):
            write_table(table, files[0])
            write_text(files[1], page)
    return table


def _mere_folders(lines: pd.DataFrame, known: list[Known]) -> list[str]:
    """A heap's subfolders, such as its days, are read as classes. Unless they name some, they are no labels."""
    levels = {spell(cell) for each in known for cell in each.lines.get("class", [])} - {""}
    return ["class"] * ("class" in lines and not (match_levels(lines["class"], sorted(levels)) >= 0).any())


def _embedding(predictor: Predictor) -> Callable[[Any], Any]:
    model = predictor.model.eval()
    if isinstance(model, Stack):  # not every one has a representation; and raw blocks may be in any units
        return lambda batch: model.features(batch).features.asinh()
    return lambda batch: model.embed(batch).flatten(1)


def _untrained(pool: Data, given: dict[str, Any]) -> tuple[Reader, Callable[[Any], Any]]:
    """With no run, a row's features are the block that most people would use."""
    if isinstance(pool, pd.DataFrame):
        source = table_source(as_table(pool), None, given.get("input"), cache=False)
    else:
        source = next(stream_source(DataSettings(data=os.fspath(pool)), BLOCK_ROWS, given.get("input")))
    if (store := source.store) is None:
        raise InputError(f"--pool {source.name} holds no inputs. Name their column with --input.")
    rows = np.arange(min(len(source.frame), CANDIDATES))
    if not len(rows := np.setdiff1d(rows, list(store.problems(rows)))):
        raise InputError(f"--pool {source.name} has no input that can be read.")
    settings = Settings.parse(given)
    preparation = store.detailed_preparation(settings, rows) | {"vectors": True}
    spec = ModelSpec(FitSettings(), store.modality, preparation, [], input=source.defaults.get("input"))
    reader, features = Reader(spec, settings.device), Features.choose(spec.kind, preparation, settings, True)
    features.place(reader.runtime.device)
    features.fit(store.open(rows[:1], preparation), np.arange(1), None, only_main=True)
    return reader, lambda batch: features(batch).features


def _embedded(known: list[Known], reader: Reader, embed: Callable[[Any], Any], none: NDArray) -> NDArray:
    inputs = (each.store.open(each.learnt, reader.spec.preparation) for each in known if len(each.learnt))
    found = (BatchLoader(each, reader.runtime.device).map(embed).cpu().numpy() for each in inputs)
    return np.concatenate([none, *found])


def _shortlist(
    reader: Reader, pool: Data, embed: Callable[[Any], Any], known: list[Known], size: int, carries: bool
) -> Candidates:
    """In one pass and constant memory: a sample of the new rows, each drawn in proportion to the doubt about it."""
    rng, kept, unread = np.random.default_rng(0), None, 0
    for block in reader.blocks(pool, None, None):
        unread += int((~block.readable).sum())
        if block.loader is None:
            continue
        rows, (ours, doubt) = block.rows[block.readable], _opinions(reader, block)
        rank = rng.exponential(size=len(rows)) / worth_of(doubt)
        for store, labelled, _, _ in known:
            if len(labelled):
                rank[block.store.copies(rows, store, labelled)] = np.inf
        bar = kept.rank.max() if kept and len(kept.rank) == size else np.inf
        entering = np.sort(np.argsort(rank)[: min(size, int((rank < bar).sum()))])
        if not len(entering):
            continue
        own = out_of_the_way(block.frame, {"row", "reason", POOL, KEY, *ours})[block.readable].iloc[entering]
        ours = {name: values[entering] for name, values in ours.items()}
        if carries:
            ours[VECTOR] = pd.Series(list(block.loader(entering).cpu().numpy())).to_numpy()
        elif not block.shows_inputs:
            ours[KEY] = keys(block.store, rows[entering])
        lines = own.assign(**ours).rename_axis("row").reset_index()
        z = block.loader.map(embed, entering).cpu().float().numpy()
        expected = (
            block.loader.map(reader.model.expectations, entering).numpy()
            if isinstance(reader, Predictor)
            else z[:, :0]
        )
        more = Candidates(lines, doubt[entering], expected, z, rank[entering])
        kept = kept.followed_by(more) if kept else more
        kept = kept.at(np.argsort(kept.rank)[:size])
    if unread:
        log.warning(f"Left out, as unreadable: {counted(unread, 'row')} of the pool.")
    if kept is None:
        raise InputError("The pool has no row that can be read and has no label yet.")
    different = ~pd.Series([each.tobytes() for each in kept.z]).duplicated()
    return kept.at(np.flatnonzero(different))


def _opinions(reader: Reader, block: Block) -> tuple[dict[str, NDArray], NDArray]:
    """Of the block's readable rows: the predictions, and the chance that one is wrong or else their spread."""
    assert block.loader
    if not isinstance(reader, Predictor):
        return {}, np.ones(len(block.loader))
    spec = reader.spec
    prediction, sure = spec.estimator.predict(reader.model, block.loader), np.ones(len(block.loader))
    columns, ours = spec.estimator.columns(spec, prediction), {}
    for i, target in enumerate(spec.targets):
        values, confidence, spread = (part[:, i] for part in prediction)
        name = f"pred_{target.name}"
        ours[name] = target.in_units(columns[name])
        if target.kind == "number":
            sure *= 1 / (1 + np.nan_to_num(spread / spec.scaling[target.name][1], nan=1.0) ** 2)
        else:
            sure *= confidence if target.kind == "class" else np.maximum(values, 1 - values)
    return ours, 1 - sure


def _reason(doubt: float, unusual: bool, similar: float, predicted: bool, chances: bool) -> str:
    """Only where the model gives `chances` is the doubt one. Of a number, it merely ranks the rows."""
    stands = f"stands for {max(similar, 0.01):.0%} of the"
    sure = f"{1 - doubt:.0%} sure; " * chances
    return (
        f"{sure}{'perhaps of a rare group; ' * bool(unusual)}{stands} doubtful rows"
        if predicted
        else f"{stands} pool"
    )


def _pictures(plan: pd.DataFrame, path: Path, spec: ModelSpec) -> list[str] | None:
    if POOL not in plan or ({KEY, VECTOR} & set(plan) and not spec.kind.spatial):
        return None
    return pictures(*inputs_of(plan, path, spec.kind, spec.preparation, spec.input), spec.preparation)


def _feeding_back(
    here: Path,
    plan: Path,
    run: PathLike | None,
    pool: Data,
    given: dict[str, Any],
    columns: list[str],
    spec: ModelSpec,
) -> list[str]:
    """The command, as it is run in the folder `here`."""
    table = str(path_from(here, plan))
    if run is not None:
        return ["--config", str(path_from(here, Path(run)) / CONFIG), "--labelled", table]
    named = {
        f"--{name}": ",".join(as_list(given[name])) for name in ("factors", "targets") if given.get(name)
    }
    roles = [word for pair in named.items() for word in pair]
    if "data" in given:
        return [str(path_from(here, Path(given["data"]))), *roles, "--labelled", table]
    root = Path() if isinstance(pool, pd.DataFrame) else Path(pool)
    root = path_from(here, root if root.is_dir() else root.parent)
    # Unless the factors are named, the plan's reasons would be taken for one.
    roles += [] if given.get("factors") or spec.kind.is_component else ["--factors", ",".join(columns)]
    column = spec.input if spec.kind.repeats_input else VECTOR
    where = ["--root", str(root)] * isinstance(spec.kind, FileKind)
    return [table, *["--input", str(column)] * bool(column), *where, *(roles or ["--targets", columns[0]])]
