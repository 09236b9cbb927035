"""An estimator checks its settings, builds its model and fits it.

A model is a torch module whose state is all that is stored. It maps a batch to a `Prediction` by `predict`, to the
probabilities behind that by `expectations`, and to a representation by `embed`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from recombine.core.dataset import Target
from recombine.core.errors import Checks
from recombine.core.progress import Bar
from recombine.core.settings import FitSettings
from recombine.core.store import Inputs, Rows
from recombine.estimators.spec import ModelSpec
from recombine.estimators.training_data import TrainingData
from recombine.models.runtime.batches import BatchLoader
from recombine.models.runtime.runtime import Runtime
from recombine.models.weights import Weights
from recombine.scoring.predictions import Prediction
from recombine.splits.inner import inner_folds

# The share of the rows in the fold of a model that is fitted on only one.
CORNER = 0.25


@dataclass(frozen=True)
class Fitting:
    """All that one fit is given: the model to build, the rows to learn from, and how to train."""

    spec: ModelSpec
    data: TrainingData
    settings: FitSettings
    # Where its checkpoint*.safetensors go.
    folder: Path | None = None
    # The weights of --init.
    start: Weights | None = None
    # The number of this network, where a run trains several.
    member: int | None = None

    @property
    def runtime(self) -> Runtime:
        return Runtime.choose(self.settings)

    def loader(self, inputs: Inputs) -> BatchLoader:
        return BatchLoader(inputs, self.runtime.device)

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, settings=self.settings.model_copy(update=changes))


class HeldOut(NamedTuple):
    """The `prediction` of some training `rows` by a model that learnt from the rows `train`, both by position."""

    train: Rows
    rows: Rows
    prediction: Prediction


@dataclass
class Outcome:
    """`trace["rows"]` holds positions among the training rows; `details` goes into metrics.json."""

    model: Any
    spec: ModelSpec
    selection: str = "last"
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    trace: dict[str, NDArray] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    # The generation and the epoch at which each of its networks was selected.
    selected: list[tuple[int, float]] = field(default_factory=list)
    held_out: list[HeldOut] = field(default_factory=list)


class Estimator(ABC):
    # Whether it trains a network by a method. If not, `compare` runs it once beside all the methods.
    takes_method = False
    # Whether it is one network round any backbone, so that `fit` can use it.
    wires_any_backbone = False
    stream_per_target = False
    # Whether its network is known to compile whole.
    compiles = False
    # Whether it featurizes each input once, and so takes --encoder and the store's `detailed_preparation`.
    reads_blocks = False
    # Whether it needs validation rows, having no inner folds to choose and calibrate on.
    validates = True
    # Whether it has several members, whose disagreement `predict` writes.
    has_spread = False
    # Whether it learns from --unlabelled by itself, with no method.
    self_trains = False
    # The plain model whose score `train` gives beside its own.
    rival = ""
    # Settings that suit it, over the recipe's.
    defaults: Mapping[str, Any] = {}

    def __init__(self, name: str) -> None:
        self.name = name

    def preparation(self, usual: dict[str, Any]) -> dict[str, Any]:
        """How it needs the inputs, given how their store would serve them."""
        return usual

    def drops_prior(self, data: TrainingData, settings: FitSettings) -> bool:
        """Whether its predictions leave out how often the classes occur together in training."""
        return self.takes_method and bool(settings.combination_loss or settings.conditional_loss)

    def validate(self, spec: ModelSpec, data: TrainingData, settings: FitSettings) -> Checks:
        yield settings.views, "--views belongs to --model factored."
        yield (
            not self.takes_method and (not spec.method.plain or settings.init or settings.select == "oracle"),
            f"--model {self.name} has no step loop, so it takes no --method, --init or --select oracle. "
            "Use --model monolithic.",
        )

    def dry_run(self, fitting: Fitting) -> None:
        """Raise now what `fit` would refuse later, or would get wrong without a word."""
        with torch.random.fork_rng(devices=[]):
            self.build(fitting.spec)

    def prefetch(self, fitting: Fitting, parts: Iterable[Inputs]) -> None:  # noqa: B027 - optional
        """Put into the cache what `fit` and `predict` are sure to compute of these inputs."""

    @abstractmethod
    def build(self, spec: ModelSpec) -> Any:
        """An untrained model, which a run's stored weights fit."""

    @abstractmethod
    def fit(self, fitting: Fitting) -> Outcome:
        """Train and select."""

    def refit(self, first: Outcome, fitting: Fitting) -> Outcome:
        """`--refit`: fit again, now that `data.train` holds every row, the validation rows among them.

        So whatever `fit` chooses or calibrates on `data.validation` must come from the `first` fit instead.
        """
        return self.fit(fitting)

    def hold_out(self, first: Outcome, fitting: Fitting, new_levels: bool) -> list[HeldOut]:
        """Fit as at `first`, but without an inner fold of combinations or of `new_levels`, and predict that fold."""
        rng, train = np.random.default_rng(fitting.settings.seed), fitting.data.train
        corners, level_folds = ((), 1) if new_levels else ((CORNER,), 0)
        found = []
        for fold in inner_folds(train.codes, train.groups, rng, corners, level_folds):
            if len(fold.unseen) and ((~np.isnan(train.labels[fold.train])).sum(0) > 1).all():
                without = replace(fitting, data=replace(fitting.data, train=train.at(fold.train)))
                model, held = self.refit(first, without).model, np.sort(fold.held)
                prediction = first.spec.estimator.predict(model, fitting.loader(train.at(held).inputs))
                found.append(HeldOut(fold.train, held, prediction))
        return found

    def predict(self, model: Any, loader: BatchLoader) -> Prediction:
        """Of all the loader's rows, as arrays."""
        model.eval()
        with Bar("predicting", len(loader)) as bar:

            def answers(batch: Any) -> torch.Tensor:
                found = np.stack(model.predict(batch).as_arrays(), 1)
                bar.add(len(found))
                return torch.from_numpy(found)

            stacked = loader.map(answers)
        return Prediction(*stacked.double().numpy().swapaxes(0, 1))

    def expectations(self, model: Any, loader: BatchLoader) -> NDArray[np.float64]:
        """[rows, outputs], with a probability for every level of a class."""
        return loader.map(model.eval().expectations).numpy()

    def columns(self, spec: ModelSpec, prediction: Prediction) -> dict[str, NDArray]:
        """What `predict` writes. A row that could not be read is NaN."""
        columns: dict[str, NDArray] = {}
        for i, target in enumerate(spec.targets):
            own = self.target_columns(target, Prediction(*(part[:, i] for part in prediction)))
            columns |= {f"{prefix}_{target.name}": values for prefix, values in own.items()}
        return columns

    def target_columns(self, target: Target, prediction: Prediction) -> dict[str, NDArray]:
        """One target's, by prefix."""
        spread = {"spread": prediction.spread} if self.has_spread else {}
        if target.kind != "class":
            return {"pred": prediction.values} | spread
        labels = np.array([*target.levels, ""], object)[np.nan_to_num(prediction.values, nan=-1).astype(int)]
        return {"pred": labels, "confidence": prediction.confidence.round(6)} | spread

    def evidence(self, model: Any, shown: BatchLoader) -> dict[str, Any]:
        """What it adds to evidence.json, from the few test rows that the page shows."""
        return {}
