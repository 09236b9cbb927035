"""Refusing settings that make no sense together, before anything is trained or written."""

from collections.abc import Iterator

import numpy as np

from recombine.errors import InputError, listed
from recombine.settings import FitSettings
from recombine.training.context import TrainingData
from recombine.training.phases import ITERATED


def check_compatibility(settings: FitSettings, data: TrainingData, modality: str) -> None:
    for wrong, reason in _pairings(settings, data, modality):
        if wrong:
            raise InputError(reason)


def _pairings(settings: FitSettings, data: TrainingData, modality: str) -> Iterator[tuple[object, str]]:
    method, codes = settings.method, data.train.codes
    kinds = {target.kind for target in data.targets}
    blank = [
        t.name for t, column in zip(data.targets, data.train.labels.T, strict=True) if np.isnan(column).all()
    ]
    yield blank, f"No training row has a label for {listed(blank)}. Leave it out of --targets."
    yield len(data.labelled) < 2, "Training needs at least 2 labelled rows."
    yield settings.epochs and settings.steps, "Give the run's length once: --epochs or --steps."
    yield (
        settings.readout == "fpe" and kinds != {"class"},
        "The fpe readout chooses among levels, so every target must be a class. Use --readout linear.",
    )
    yield (
        settings.combination_loss and "class" not in kinds,
        "--combination-loss needs targets that are classes.",
    )
    yield (
        settings.augment and modality != "image",
        "--augment changes images, and these inputs are not images.",
    )
    yield (
        method == "beta-vae" and modality != "image",
        "beta-vae reconstructs images, and these inputs are not images.",
    )
    yield (
        method == "beta-vae" and settings.model != "monolithic",
        f"beta-vae learns one encoder without labels, so the streams of --model {settings.model} could not differ. "
        "Use --model monolithic.",
    )
    yield (
        settings.has_forest and modality != "molecule",
        f"--model {settings.model} reads fingerprints, so it needs molecules.",
    )
    yield (
        settings.model == "forest" and (method != "baseline" or settings.init or settings.select == "oracle"),
        "A forest has no network, so it takes no --method, --init or --select oracle. Use --model ensemble.",
    )
    yield settings.views and settings.model != "factored", "--views belongs to --model factored."
    if settings.model == "factored":
        yield modality != "image", "--model factored looks for an object, so it needs images."
        yield (
            method != "baseline",
            f"The views of --model factored are its bottleneck, some of them a single number, so {method} has "
            "nothing to work on. Use --method baseline, or --model ain.",
        )
        yield (
            settings.init,
            "--model factored builds itself from the views it chooses, so it takes no --init.",
        )
        names = [target.name for target in data.targets]
        strangers = [name for name in settings.views if name not in names]
        yield strangers, f"--views names {listed(strangers)}, but the targets are {listed(names)}."
    if method == "given-g":
        yield (
            not codes.size,
            "given-g first learns the true factors, and there are none. Name them with --factors.",
        )
        yield (
            settings.groups < codes.shape[1] or settings.values <= codes.max(),
            f"given-g gives each factor a group: it needs --groups {codes.shape[1]} and --values {codes.max() + 1} "
            "or more.",
        )
    yield (
        data.unlabelled is not None and method not in ITERATED,
        f"Unlabelled inputs join the imitation, and {method} has none. Use --method sem-il or il.",
    )
    yield (
        settings.select in ("ood", "wio") and "valid_ood" not in data.validation,
        f"--select {settings.select} needs valid-ood rows, and the split has none. Split with --valid-ood.",
    )
    yield (
        settings.select == "wio" and "class" not in kinds,
        "--select wio adds up accuracies, so it needs targets that are classes. Use --select ood.",
    )
