"""`train`: split, learn, select; then score the test rows, once."""

import json
import os
import platform
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from recombine import __version__
from recombine.data import read_source
from recombine.data.dataset import Dataset, Inputs, Store
from recombine.data.molecules.similarity import Neighbours
from recombine.data.molecules.store import MoleculeStore, needed_by
from recombine.errors import InputError, listed, log
from recombine.files import PathLike, atomic, digest, read_json, remove, write_json, write_text
from recombine.jobs.folders import claim, new_folder
from recombine.jobs.resolve import Resolver, ask
from recombine.jobs.runs import Run, read_weights, save_model
from recombine.jobs.score import measure_parts
from recombine.jobs.split import store_split
from recombine.models.blueprint import Blueprint
from recombine.models.factored import Factored
from recombine.models.weights import count_parameters
from recombine.page.evidence import gather
from recombine.scoring.predictions import Predictions
from recombine.settings import DataSettings, Settings, recipes
from recombine.settings.layers import read_config, write_config
from recombine.splits.grid import with_validation
from recombine.splits.rules import make_split
from recombine.splits.split import Part, Split
from recombine.training.ensemble import learn_ensemble
from recombine.training.feed import Examples, Feed, as_floats, batches_per_epoch, send
from recombine.training.learn import Outcome, learn, predict_all, rehearse
from recombine.training.machine import Machine
from recombine.training.material import Material

RUN_FILES = ("metrics.json", "model.safetensors", "results.csv", "report.html", "split.csv")


def train(
    data: PathLike | None = None,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    trust_code: bool = False,
    **settings: Any,
) -> Run:
    """Train one model into the folder `out`. The same call again continues it, or returns it if it is done.

    recombine.train("sprites", model="ain", out="runs/ain").metrics["test"]["exact_match"]
    """
    dataset, resolved = Resolver()(ask(config, settings | {"data": data}, trust_code))
    return train_resolved(dataset, resolved, Path(out) if out is not None else new_folder(resolved.data))


def check(dataset: Dataset, settings: Settings) -> None:
    """Raise what training would refuse, without training or writing."""
    _Job(dataset, *_settle(dataset, settings))


def _settle(dataset: Dataset, settings: Settings) -> tuple[Split, Settings]:
    """The split, and the default length that follows from it."""
    split = _with_validation_rows(make_split(dataset, settings), dataset, settings)
    if not (settings.epochs or settings.steps or settings.interaction_epochs):
        batches = batches_per_epoch(split.counts["train"], settings.batch_size)
        settings = settings.model_copy(update={"steps": recipes.default_steps(dataset.modality, batches)})
    return split, settings


def train_resolved(dataset: Dataset, settings: Settings, folder: Path) -> Run:
    split, settings = _settle(dataset, settings)
    fingerprint = digest(dataset.fingerprint, split.parts.tobytes())
    _refuse_other_run(folder, settings, fingerprint)
    if not (folder / "metrics.json").exists():
        _Job(dataset, split, settings).run(folder, fingerprint)
    if settings.page and not (folder / "report.html").exists():
        from recombine.jobs.report import report

        report(folder)
    return Run(folder)


class _Job:
    """Making one checks all that can be checked, so that a mistake leaves nothing behind."""

    def __init__(self, dataset: Dataset, split: Split, settings: Settings) -> None:
        store = dataset.source.store
        assert store is not None
        self.dataset, self.split, self.settings = dataset, split, settings
        self.machine = Machine.choose(settings)
        preparation = store.preparation(settings.image_size)
        if settings.has_forest and isinstance(store, MoleculeStore):
            preparation["vectors"] = True
        self.molecules = store if isinstance(store, MoleculeStore) and store.has_structures else None
        if self.molecules:
            self.molecules.prepare(*needed_by(preparation), "fingerprint")
        self.rows = {
            part: rows for part in ("train", "valid", "valid-ood", "test") if len(rows := split.rows(part))
        }
        self.inputs = {part: store.open(rows, preparation) for part, rows in self.rows.items()}
        judged = ["valid", "valid-ood", *["test"] * (settings.select == "oracle")]
        self.material = Material(
            dataset.targets,
            self._examples("train"),
            {part.replace("-", "_"): self._examples(part) for part in judged if part in self.rows},
            self._unlabelled(store, preparation),
        )
        self.blueprint = Blueprint(
            settings, store.modality, preparation, dataset.targets, self.material.scaling()
        )
        self.start = read_weights(Path(settings.init)) if settings.init else None
        rehearse(self.blueprint, self.material, settings, self.start)

    def _examples(self, part: str) -> Examples:
        return Examples(
            self.inputs[part], self.dataset.labels[self.rows[part]], self.dataset.codes[self.rows[part]]
        )

    def _unlabelled(self, store: Store, preparation: dict[str, Any]) -> Inputs | None:
        """The extra inputs, less any that are also held out here."""
        if not self.settings.unlabelled:
            return None
        source = read_source(DataSettings(data=self.settings.unlabelled))
        if source.store is None or source.store.modality != store.modality:
            raise InputError(f"--unlabelled {source.name} holds no {store.modality}s.")
        rows = np.arange(len(source.frame))
        if problems := source.store.problems(rows):
            log.warning(
                f"{len(problems):,} unlabelled inputs cannot be read and are left out (rows {listed(problems)})."
            )
            rows = np.setdiff1d(rows, list(problems))
        held_out = np.concatenate([rows for part, rows in self.rows.items() if part != "train"])
        leaking = np.isin(source.store.identities(rows), store.identities(held_out))
        if leaking.all():
            raise InputError(
                f"--unlabelled {source.name} has no readable input that is not held out by this split."
            )
        if leaking.any():
            log.warning(
                f"{leaking.sum():,} unlabelled inputs are also validation or test rows, and are left out."
            )
        return source.store.open(rows[~leaking], preparation)

    def run(self, folder: Path, fingerprint: str) -> None:
        with claim(folder):
            _refuse_other_run(folder, self.settings, fingerprint)
            write_json(folder / "environment.json", _environment(self.machine) | {"fingerprint": fingerprint})
            write_config(folder / "config.toml", self.settings.identity())
            store_split(folder / "split.csv", self.split, self.dataset, self.settings)
            learner = learn_ensemble if self.settings.has_forest else learn
            outcome = learner(self.blueprint, self.material, self.settings, folder, self.start)
            self._store(folder, outcome)
            for checkpoint in folder.glob("checkpoint*.safetensors"):
                remove(checkpoint)

    def _store(self, folder: Path, outcome: Outcome) -> None:
        settings = self.settings
        predictions = self._predict(outcome)
        neighbours, similarity = self._nearness()
        save_model(folder, outcome.model, outcome.blueprint, neighbours)
        write_text(folder / "history.jsonl", "".join(json.dumps(line) + "\n" for line in outcome.history))
        if outcome.trace:
            with atomic(folder / "trace.npz") as draft:
                trace: dict[str, Any] = outcome.trace | {"rows": self.rows["train"][outcome.trace["rows"]]}
                np.savez(draft, **trace)
        evidence = gather(
            self.dataset,
            self.split,
            predictions,
            preparation=self.blueprint.preparation,
            similarity=similarity,
            attention=partial(self._attention, outcome),
        )
        write_json(folder / "evidence.json", evidence)
        metrics = {
            "parameters": count_parameters(outcome.model),
            "selection": outcome.selection,
            "oracle": settings.select == "oracle" or settings.method == "given-g",
            "steps": outcome.steps,
            "seconds": outcome.seconds,
            "cpu_seconds": outcome.cpu_seconds,
            **measure_parts(self.dataset, self.split, predictions),
            "details": outcome.details,
        }
        write_json(folder / "metrics.json", metrics)  # last: it marks the run as finished

    @torch.no_grad()
    def _attention(self, outcome: Outcome, images: NDArray) -> NDArray | None:
        """Where a factored model takes the object to be."""
        wiring = getattr(outcome.model, "wiring", None)
        if not isinstance(wiring, Factored):
            return None
        return wiring.attention(as_floats(send(images, self.machine.device))).cpu().numpy()

    def _nearness(self) -> tuple[Neighbours | None, NDArray | None]:
        """The training molecules' fingerprints, and each test row's similarity to the nearest of them."""
        if self.molecules is None:
            return None, None
        fingerprints, test = self.molecules.packed("fingerprint"), self.split.rows("test")
        neighbours = Neighbours.among(fingerprints, self.rows["train"])
        similarity = np.full(len(self.dataset), np.nan)
        similarity[test] = neighbours.nearest(fingerprints, test)
        return neighbours, similarity

    def _predict(self, outcome: Outcome) -> Predictions:
        """A line for every row of the table; those in training or unused stay blank."""
        values, confidence = np.full((2, *self.dataset.labels.shape), np.nan)
        for part in self.rows.keys() - {"train"}:
            predicted = predict_all(outcome.model, Feed(self.inputs[part], self.machine.device))
            values[self.rows[part]], confidence[self.rows[part]] = predicted.values, predicted.confidence
        return Predictions(values, confidence)


def _with_validation_rows(split: Split, dataset: Dataset, settings: Settings) -> Split:
    """A split file may have only train and test; selection still needs rows of its own."""
    if not split.counts["valid"]:
        rows = split.rows("train")
        rng = np.random.default_rng(settings.split_seed)
        split.parts[rows] = with_validation(
            np.zeros(len(rows), bool), dataset.codes[rows], settings.valid_share, rng
        )
        if not (split.parts == Part.VALID).any():
            raise InputError(f"{settings.split} has no valid rows, and too few train rows to draw some from.")
        log.warning(f"The split has no valid rows, so {split.counts['valid']:,} training rows validate.")
    return split


def _refuse_other_run(folder: Path, settings: Settings, fingerprint: str) -> None:
    if not (folder / "config.toml").exists():
        own_split = Path(settings.split or "").resolve()
        if found := [
            name for name in RUN_FILES if (folder / name).exists() and (folder / name).resolve() != own_split
        ]:
            raise InputError(
                f"{folder} already holds {listed(found)} of something else. Choose another --out."
            )
        return
    there, here = Settings.parse(read_config(folder / "config.toml")).identity(), settings.identity()
    # Files may have moved; the fingerprint tells whether their contents are the same.
    differing = [
        name for name in there | here if there.get(name) != here.get(name) and name not in ("data", "split")
    ]
    if differing:
        changes = listed(f"{name} is {there.get(name)} there, {here.get(name)} here" for name in differing)
        raise InputError(f"{folder} holds a run with other settings ({changes}). Choose another --out.")
    if read_json(folder / "environment.json").get("fingerprint") != fingerprint:
        raise InputError(f"{folder} holds a run on other data, or on another split. Choose another --out.")


def _environment(machine: Machine) -> dict[str, Any]:
    device = machine.device
    return {
        "recombine": __version__,
        "python": platform.python_version(),
        "torch": torch.__version__,
        "numpy": np.__version__,
        "platform": platform.platform(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "precision": "bfloat16" if machine.bfloat16 else "float32",
    }
