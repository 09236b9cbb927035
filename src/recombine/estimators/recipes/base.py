"""What a run is where the user does not say. `given` holds what they do say."""

from pkgutil import resolve_name
from typing import Any

from recombine.core.dataset import Dataset
from recombine.core.errors import InputError
from recombine.core.kind import Given, InputKind
from recombine.core.registry import ESTIMATORS
from recombine.core.store import Inputs


class Recipe:
    def settings(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        """Those that fill in what is not given."""
        model = given.get("model") or self.model(dataset, given)
        return self.network(dataset, given) | {"model": model} | dict(ESTIMATORS[model].defaults)

    def encoder(self, dataset: Dataset, setting: str | None) -> str | None:
        """The `encoder` setting as a value that can mean only one encoder, so that it is part of a run's identity."""
        return setting

    def estimator(self, name: str) -> Any:
        """What `--model` means for this kind."""
        return ESTIMATORS[name]

    def model(self, dataset: Dataset, given: Given) -> str:
        return "readouts" if all(target.kind != "number" for target in dataset.targets) else "blend"

    def network(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        """The settings of the step loop."""
        return {}

    def preset(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        raise InputError(f"Neither paper has settings for {dataset.kind.plural}. Drop --preset.")

    def steps(self, batches: int) -> int:
        """A run's length, from the batches in an epoch."""
        return min(max(6 * batches, 600), 20_000)

    def fewest_steps(self, dataset: Dataset) -> int:
        """A floor under that length, for targets that need one."""
        return 0

    def baselines(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        """What `compare` trains unless it is told."""
        return [{"model": model} for model in ("probe", "forest", self.model(dataset, given))]

    def unpromising(self, dataset: Dataset, given: Given) -> list[str]:
        """Those of their models that could not win on this data, and that it leaves out."""
        return []

    def early_model(self, preparation: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        """For an early answer: so many training rows, and the settings of a model that fits them in seconds."""
        return 0, {}

    def example(self, preparation: dict[str, Any]) -> Inputs:
        """Two or more made-up inputs, to learn a network's shapes by and to export it."""
        raise NotImplementedError

    def prefetch(self, store: Any, given: Given) -> None:
        """Where the inputs are costly to read, get in the first pass all that this run is likely to need."""

    def check(self, inputs: Inputs) -> None:
        """Speak up where the training inputs look wrong."""


def recipe_of(kind: InputKind) -> Recipe:
    return resolve_name(kind.recipe)()


def wirings(dataset: Dataset) -> list[dict[str, Any]]:
    """With one target, separate and ain are the monolithic wiring."""
    return [{"model": model} for model in ["monolithic", *["separate", "ain"] * (len(dataset.targets) > 1)]]
