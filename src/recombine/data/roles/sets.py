"""Which column of a table holds a set, how it is written, and what else such a table varies."""

import re
from collections import Counter
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core.errors import InputError, listed, log
from recombine.core.settings import DataSettings
from recombine.data.inputs.columns.column import what_it_holds
from recombine.data.inputs.columns.described import with_description
from recombine.data.inputs.columns.letters import ANY, letters_of
from recombine.data.inputs.columns.store import ColumnStore
from recombine.data.inputs.members.mutations import AMINO_ACIDS, are_mutations
from recombine.data.inputs.members.notation import Notation, Places, is_control, joined
from recombine.data.inputs.members.store import SetStore, place_columns
from recombine.data.labels.targets import kind_of
from recombine.data.roles import evidence
from recombine.data.roles.evidence import ids_of
from recombine.data.roles.guessing import guess_inputs, guess_targets, is_attribute, numbers_in
from recombine.data.roles.swapping import companions, data_agrees, sharing_levels
from recombine.data.tables import place
from recombine.data.tables.cells import MISSING, bare, distinct, number, spell

SAMPLE = 500
FEWEST_JOINED, FEWEST_SEQUENCES, LONG_SEQUENCE = 6, 12, 12
# Sequences that vary at no more sites, and differ from their consensus at this share of those, have no wild type.
MOST_FREE_SITES, FREELY = 24, 0.45
NO_COLUMNS = "none"
_SEQUENCE = re.compile(f"[{AMINO_ACIDS}U*-]{{3,}}")
# What the databases of mutational scans call their measurement.
_SCORES = ("dmsscore", "score", "scoresscore", "fitness")


def set_column(frame: pd.DataFrame, names: list[str]) -> Notation | None:
    """A protein's mutations before those of its gene, and those before whole sequences or joined members."""
    found = []
    for name in (name for name in names if frame[name].dtype.kind == "O"):
        sample = frame[name].iloc[:: len(frame) // SAMPLE + 1]
        if any(
            isinstance(cell, np.ndarray | list) and len(cell) and isinstance(cell[0], Real) for cell in sample
        ):
            continue  # vectors, which take long to spell
        cells = distinct(sample)[1]
        texts = [text for text in cells if text.casefold() not in MISSING]
        if sum(number(text) is not None for text in texts[:20]) > 10:
            continue
        if are_mutations(name, texts):
            found.append((int(">" in "".join(texts)), Notation([name], "mutations")))
        elif _are_sequences(texts, frame[name]):
            found.append((2, Notation([name], "sequence")))
        elif _are_joined(texts, frame[name]):
            found.append((3, Notation([name], "joined")))
    best = [notation for rank, notation in found if rank == min(rank for rank, _ in found)]
    columns = [notation.name for notation in best]
    if (
        len(best) > 1
        and ids_of(frame, columns).max() > ids_of(frame, columns[:1]).max()
        and best[0].of_mutations
    ):
        raise InputError(
            f"Several columns hold variants: {listed(columns)}. Join them in one, with each site numbered apart, "
            "or choose with --inputs."
        )
    if best and best[0].form == "sequence":
        return replace(best[0], reference=consensus(frame[best[0].name]))
    return best[0] if best else None


def _are_sequences(texts: list[str], column: pd.Series) -> bool:
    lengths = Counter(len(text) for text in texts if _SEQUENCE.fullmatch(text))
    length, count = max(lengths.items(), key=lambda each: each[1], default=(0, 0))
    if bare(str(column.name)) == "mutatedsequence":  # ProteinGym's. If they are not aligned, reading says so
        return count > 0
    if count < max(FEWEST_SEQUENCES, 0.8 * len(texts)) or "smiles" in str(column.name).casefold():
        return False
    return length >= LONG_SEQUENCE or column.nunique() * 5 > len(column)


def _are_joined(texts: list[str], column: pd.Series) -> bool:
    """Whether enough cells join names that also stand in other cells."""
    if not any("+" in text for text in texts):
        return False
    sets = [joined(text) for text in distinct(column)[1][:5000] if not re.search(r"^\+|\+\s*(\+|$)", text)]
    counts, several = Counter(member for each in sets for member in each), [each for each in sets if each[1:]]
    recurring = sum(all(counts[member] > 1 and number(member) is None for member in each) for each in several)
    return recurring >= max(FEWEST_JOINED, len(several) / 2, len(sets) / 5)


def consensus(column: pd.Series) -> str:
    """The commonest letter at each site. Where a few sites vary freely, those are `ANY`."""
    texts = [text.upper() for text in distinct(column)[1]]
    length = Counter(map(len, texts)).most_common(1)[0][0]
    letters = letters_of([text for text in texts if len(text) == length])
    counts = np.stack([np.bincount(site, minlength=128) for site in letters.T])
    shares = 1 - counts.max(1) / len(letters)
    free = (shares > 0).sum() <= MOST_FREE_SITES and shares.sum() > FREELY * (shares > 0).sum()
    return "".join(map(chr, np.where((shares > 0) & free, ord(ANY), counts.argmax(1))))


def score_column(frame: pd.DataFrame) -> list[str]:
    found = [name for score in _SCORES for name in frame if bare(name) == score][:1]
    for name in found:
        log.info(f"To predict: {name}. To choose, use --targets.")
    return found


def conditions_of_sets(
    frame: pd.DataFrame, notation: Notation, settings: DataSettings, taken: set[str | None]
) -> list[str]:
    """What is named as a condition, or was varied for one set. The rest restates the set, or the measurement.

    Where a few mixtures recur, they are one component among others, which are found as in any table.
    """
    column, targets = notation.name, settings.targets or []
    if settings.factors:
        return [name for name in settings.factors if name in frame and name not in (column, *targets)]
    aside = {*taken, column, *targets, *(name for name in frame if _is_part_of(frame[name], frame[column]))}
    sets, found = ids_of(frame, [column]), []
    if not notation.of_mutations and sets.max() * 4 < len(frame):
        return guess_inputs(frame, settings, aside, [], trains=True)
    for name in (name for name in frame if name not in aside):
        noted = evidence.is_bookkeeping(frame[name]) or evidence.may_name_a_grade(name, targets)
        if noted or not (ids := ids_of(frame, [name])).any():
            continue
        apart = ids_of(frame, [column, name]).max() + 1 >= 1.2 * (sets.max() + 1)
        named = evidence.names_a_condition(name) or bare(name) in ("cellline", "celltype")
        varied = is_attribute(frame[name]) and (named or (apart and evidence.is_crossed(ids, sets)))
        if varied or (named and apart):
            found.append(name)
    return found


def _is_part_of(column: pd.Series, sets: pd.Series) -> bool:
    """As a column of each row's first drug is, or of its mutation's site."""
    step = len(sets) // SAMPLE + 1
    return all(spell(own) in spell(whole) for own, whole in zip(column[::step], sets[::step], strict=True))


def swappable(
    frame: pd.DataFrame, inputs: list[str], settings: DataSettings, targets: list[str]
) -> Notation | None:
    """As `--unordered` says; or else the inputs that share their levels, if the first target agrees."""
    if settings.unordered == [NO_COLUMNS]:
        return None
    if settings.unordered:
        named = settings.unordered
        doses = [name for name in named if what_it_holds(frame, name, name in settings.nominal) == "number"]
        columns = [name for name in named if name not in doses] or named
        doses = [name for name in doses if name not in columns]
        if len(columns) < 2 or len(doses) not in (0, len(columns)):
            raise InputError(
                "--unordered names at least two columns that can be swapped, and then perhaps a dose for each, as in "
                "drug_a,drug_b,dose_a,dose_b; or none."
            )
        travelling = companions(columns, [name for name in inputs if name not in doses])
        return Notation(columns, "columns", [doses] * bool(doses) + travelling)
    if not (columns := sharing_levels(frame, inputs)) or not targets:
        return None
    notation = Notation(columns, "columns", companions(columns, inputs))
    others = [name for name in inputs if name not in notation.inputs and is_attribute(frame[name])]
    values = numbers_in(frame[targets[0]]).to_numpy()
    if np.isnan(values).all():
        values = (ids_of(frame, targets[:1]) == 0) * 1.0
    if not data_agrees(frame, columns, others, values):
        return None
    log.info(
        f"{' and '.join(columns)} can be swapped, as the data shows. If not, use --unordered {NO_COLUMNS}."
    )
    return notation


def unordered_factors(
    frame: pd.DataFrame, settings: DataSettings, targets: list[str], taken: set[str | None]
) -> list[str]:
    """Of a table without inputs. Only a measurement can show that columns are swappable."""
    free = [name for name in settings.factors or frame if name in frame and name not in {*taken, *targets}]
    if settings.unordered or not sharing_levels(frame, free):
        return []
    measured = [name for name in targets or guess_targets(frame, taken) if kind_of(frame[name]) != "class"]
    free = [name for name in free if name not in measured and not evidence.is_bookkeeping(frame[name])]
    notation = swappable(frame, free, settings, measured)
    return notation.columns if notation else []


def read_sets(
    frame: pd.DataFrame,
    notation: Notation,
    table: ColumnStore,
    settings: DataSettings,
    chosen: NDArray[np.bool_],
) -> SetStore:
    """The rows that are not `chosen` may be of another protein, and are read as empty."""
    files = [settings.describe[name] for name in notation.columns if name in settings.describe]
    if not notation.of_mutations:
        texts = [text for name in notation.columns for text in distinct(frame[name].head(SAMPLE))[1]]
        parts = [part for text in texts for part in text.split("+") if not is_control(part)]
        dosed = all("|" in part and number(part.rpartition("|")[2].strip()) is not None for part in parts)
        notation = replace(notation, dosed=dosed and bool(parts))
    lines, rows, problems = notation.read(frame)
    read = Places(
        lines[chosen[rows]], rows[chosen[rows]], {row: problems[row] for row in problems if chosen[row]}
    )
    codes, cells = distinct(frame[notation.columns[0]])
    # A database leaves a variant without a protein's change blank in its own way.
    if wrong := [row for row in read.problems if cells[codes[row]].casefold() not in {*MISSING, "p.?"}]:
        others = f" (the first of {len(wrong):,} such rows)" * (len(wrong) > 1)
        raise InputError(f"{place(frame, min(wrong))}, column {read.problems[min(wrong)]}{others}.")
    holds = {name: what_it_holds(read.table, name, name in settings.nominal) for name in read.table}
    if holds[notation.name] == "number" or notation.of_mutations:
        holds[notation.name] = "name"
    if len(set(files)) > 1:
        raise InputError(
            f"{listed(notation.columns)} share their members, so --describe takes one file for them."
        )
    places = ColumnStore(place_columns(read, notation, holds), {})
    if files:
        places.columns[notation.name] = with_description(places.columns[notation.name], files[0])
    store = SetStore(table, notation, read, places, len(frame))
    if notation.of_mutations:
        _check_wild_type(frame, store)
    return store


def _check_wild_type(frame: pd.DataFrame, store: SetStore) -> None:
    letters = store.changes.drop_duplicates(["site", "wild"])
    if len(twice := letters[letters.duplicated("site", keep=False)]):
        site, sites = twice["site"].iloc[0], twice["site"].nunique()
        (first, a), (second, b) = list(twice[twice["site"] == site]["wild"].items())[:2]
        raise InputError(
            f"The wild type has {a} at site {site} in {place(frame, store.rows[first])}, but {b} in "
            f"{place(frame, store.rows[second])}{f', and disagrees at {sites:,} sites in all' * (sites > 1)}. "
            "Number all rows of one protein alike, and give each protein a table of its own."
        )
