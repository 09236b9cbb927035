"""Refusing settings that make no sense together, before anything is trained or written."""

from collections.abc import Iterator

import numpy as np

from recombine.errors import InputError, listed
from recombine.settings import FitSettings
from recombine.training.material import Material
from recombine.training.plan import ITERATED


def check_pairings(settings: FitSettings, material: Material, modality: str) -> None:
    for wrong, reason in _pairings(settings, material, modality):
        if wrong:
            raise InputError(reason)


def _pairings(settings: FitSettings, material: Material, modality: str) -> Iterator[tuple[object, str]]:
    method, codes = settings.method, material.train.codes
    kinds = {target.kind for target in material.targets}
    blank = [
        t.name
        for t, column in zip(material.targets, material.train.labels.T, strict=True)
        if np.isnan(column).all()
    ]
    yield blank, f"No training row has a label for {listed(blank)}. Leave it out of --targets."
    yield len(material.labelled) < 2, "Training needs at least 2 labelled rows."
    yield settings.epochs and settings.steps, "Give the run's length once: --epochs or --steps."
    yield (
        settings.readout == "fpe" and kinds != {"class"},
        "The fpe readout chooses among levels, so every target must be a class. Use --readout linear.",
    )
    yield (
        settings.combination_loss and "class" not in kinds,
        "--combination-loss needs targets that are classes.",
    )
    yield settings.analogy_loss and codes.shape[1] < 2, "--analogy-loss needs at least two --factors."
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
        material.unlabelled is not None and method not in ITERATED,
        f"Unlabelled inputs join the imitation, and {method} has none. Use --method sem-il or il.",
    )
    yield (
        settings.select in ("ood", "wio") and "valid_ood" not in material.judged,
        f"--select {settings.select} needs valid-ood rows, and the split has none. Split with --valid-ood.",
    )
    yield (
        settings.select == "wio" and "class" not in kinds,
        "--select wio adds up accuracies, so it needs targets that are classes. Use --select ood.",
    )
