"""The default for images: whatever does best on combinations held out inside the training rows.

The candidates come from the cheapest to the dearest, and the search ends with the first that is good enough.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from time import monotonic, process_time
from typing import Any

import numpy as np

from recombine.core.errors import log
from recombine.core.store import Inputs
from recombine.estimators.base import Fitting, Outcome
from recombine.estimators.blocks.models import Readouts
from recombine.estimators.cooccurrence import attributes_of, has_homes
from recombine.estimators.networks.factored import FactoredViews
from recombine.estimators.networks.factored.calibration import calibrate
from recombine.estimators.networks.factored.view_selection import LEAST_BARE_SHARE, TRIAL_STEPS, select_views
from recombine.estimators.training_data import TrainingData
from recombine.splits.inner import inner_folds

FACTORED = FactoredViews("factored")
# Of a place's or a size's variance, what a target must explain to be that measure though its levels have no order.
EVIDENT_SHARE = 0.9
NARROW_VIEWS_SUFFICE, READOUTS_SUFFICE = 0.85, 0.6
# With fewer rows a backbone learns too little from scratch, and on larger images too slowly.
BACKBONE_ROWS, BACKBONE_SIDE = 5000, 64


class Adaptive(Readouts):
    """Its run holds a model of `readouts` or of `factored`."""

    validates = True

    def prefetch(self, fitting: Fitting, parts: Iterable[Inputs]) -> None:
        """It may need no features."""

    def fit(self, fitting: Fitting) -> Outcome:
        wall, cpu = monotonic(), process_time()
        outcome, scores = self._search(fitting)
        return replace(
            outcome,
            seconds=monotonic() - wall,
            cpu_seconds=process_time() - cpu,
            details=outcome.details | {"chosen": outcome.spec.settings.model, "candidates": scores},
        )

    def _search(self, fitting: Fitting) -> tuple[Outcome, dict[str, float]]:
        """The winner, fitted on every training row, and each tried candidate's exact match."""
        spec, data = fitting.spec, fitting.data
        fold, scores = _inner_fold(fitting), dict[str, float]()
        views = {target.name: "whole" for target in data.targets}
        if spec.kind.spatial and fold and not data.unlabelled and _has_a_measure(fitting):
            trial = select_views(_factored(fold, {}), fitting.settings.steps or TRIAL_STEPS).details
            views = trial["views"]
            if "whole" not in views.values():
                scores["factored"] = math.prod(1 - trial["view_errors"][name][views[name]] for name in views)
                if scores["factored"] < NARROW_VIEWS_SUFFICE:
                    # The trial is brief, and the readouts that it would lose to are fitted in full.
                    scores["factored"] = _exact_match(_factored(replace(fold, member=1), views))
        if scores.get("factored", 0) < NARROW_VIEWS_SUFFICE:
            readouts = super().fit(_named(fitting, "readouts"))
            if "held_out_exact_match" not in readouts.details:  # all targets are numbers
                return readouts, scores
            scores["readouts"] = readouts.details["held_out_exact_match"]
            affordable = spec.kind.spatial and spec.preparation["side"] <= BACKBONE_SIDE
            wanted = scores["readouts"] < READOUTS_SUFFICE and len(data.labelled) >= BACKBONE_ROWS
            if fold and affordable and wanted and "whole" in views.values():
                log.info("The readouts leave much unexplained, so a network is tried too.")
                scores["factored"] = _exact_match(_factored(replace(fold, member=1), views))
            if scores["readouts"] >= scores.get("factored", 0):
                return readouts, scores
        return FACTORED.fit(_factored(fitting, views)), scores

    def refit(self, first: Outcome, fitting: Fitting) -> Outcome:
        chosen = first.spec.settings
        fitting = _factored(fitting, chosen.views) if chosen.views else _named(fitting, chosen.model)
        return first.spec.estimator.refit(first, fitting)


def _inner_fold(fitting: Fitting) -> Fitting | None:
    """None where no combination can be held out."""
    data, rng = fitting.data, np.random.default_rng(fitting.settings.seed)
    attributes = attributes_of(data.targets, data.train)
    folds = inner_folds(attributes.levels, data.train.groups, rng, Readouts.corners[:1])
    if has_homes(attributes) or not (folds and len(folds[0].unseen) and len(folds[0].seen)):
        return None
    train, unseen, seen = (data.train.at(np.sort(rows)) for rows in folds[0])
    return replace(fitting, data=TrainingData(data.targets, train, {"valid": seen, "valid_ood": unseen}))


def _has_a_measure(fitting: Fitting) -> bool:
    """Whether some target looks like the object's position or size, which is where `factored` gains."""
    return any(
        share >= (LEAST_BARE_SHARE if fitting.data.targets[i].ordered else EVIDENT_SHARE)
        for (i, _), share in calibrate(fitting)[1].items()
    )


def _exact_match(fold: Fitting) -> float:
    """Of `factored`, on the combinations that the fold holds out."""
    unseen = fold.data.validation["valid_ood"]
    values = FACTORED.predict(FACTORED.fit(fold).model, fold.loader(unseen.inputs)).values
    numbers = [target.kind == "number" for target in fold.data.targets]
    return float(((values.round() == unseen.labels) | np.isnan(unseen.labels) | numbers).all(1).mean())


def _factored(fitting: Fitting, views: dict[str, str]) -> Fitting:
    """A narrow view cannot see the other attributes. A backbone can, so its loss must not reward that."""
    fitting = fitting.with_settings(model=FACTORED.name, combination_loss="whole" in views.values())
    return _named(fitting, FACTORED.name, views=views)


def _named(fitting: Fitting, model: str, **others: Any) -> Fitting:
    settings = fitting.spec.settings.model_copy(update={"model": model, **others})
    return replace(fitting, spec=replace(fitting.spec, settings=settings))
