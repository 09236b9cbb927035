"""The trained models that a campaign can plan by: a run's, or with many rows the default one."""

from pathlib import Path

import numpy as np
import pandas as pd

from recombine.api.predictor import Predictor
from recombine.api.scikit_learn import Regressor
from recombine.core.errors import InputError, error_context, listed, log
from recombine.core.settings import DataSettings
from recombine.data.inputs.columns.letters import site_names
from recombine.data.inputs.columns.reactions import component_columns
from recombine.data.labels.measurements import NO_LOG
from recombine.planning.campaigns.campaign import Model
from recombine.planning.campaigns.goals import Goal
from recombine.planning.campaigns.parameters import Values
from recombine.planning.campaigns.sheet import ENDS
from recombine.runs.folder import SPLIT, RunFolder
from recombine.splits.storage import read_record


class Forecaster:
    """A run on a table of components, as a campaign's learner."""

    def __init__(self, run: Path, trust_code: bool) -> None:
        self.run, self.predictor = run, Predictor(run, "cpu", trust_code)
        spec = self.predictor.spec
        letters = spec.preparation.get("letters", {})
        sequences = {site: name for name, template in letters.items() for site in site_names(name, template)}
        inputs = spec.kind.input_columns(spec.preparation) or []
        self.inputs = list(dict.fromkeys(sequences.get(name, name) for name in inputs))
        if not self.inputs:
            raise InputError(
                f"With a goal, --run must be trained on a table of components, and {run} reads {spec.kind.plural}. "
                "Drop --run, or rank your candidates with predict."
            )
        with error_context(f"The files of {run} are damaged"):
            refit = RunFolder(run).metrics.get("refit")
            self.seen = refit["rows"] if refit else read_record(run / SPLIT)["counts"]["train"]

    def with_components(self, table: pd.DataFrame) -> pd.DataFrame:
        """With its reactions cut as the run's were."""
        for name, layout in self.predictor.spec.preparation.get("reactions", {}).items():
            if name in table and not {*self.inputs} <= {*table}:
                table = table.assign(**component_columns(table, name, layout))
        return table

    def __call__(self, goal: Goal, rows: pd.DataFrame, values: Values) -> Model:
        predicted = [target.name for target in self.predictor.spec.targets if target.kind != "class"]
        if goal.name not in predicted:
            raise InputError(
                f"{self.run} predicts {listed(predicted) or 'only classes'}, and not {goal.name!r}. "
                "Choose with --targets, or drop --run."
            )
        if self.seen < len(rows):
            log.warning(
                f"{self.run} has learned from {self.seen:,} rows, and the data has {len(rows):,}. For a better "
                "plan, train on this data with --refit, or drop --run."
            )
        return lambda inputs: goal.target.from_units(_interval(self.predictor, inputs, goal.name))


def default_model(name: str, rows: pd.DataFrame, values: Values, settings: DataSettings, seed: int) -> Model:
    log.info(f"Training the default model on {len(rows):,} rows of {name}.")
    meaning = settings.model_dump(include={"nominal", "order", "unordered", "describe"}, exclude_unset=True)
    model = Regressor(random_state=seed, settings=meaning | {"log_targets": [NO_LOG], "device": "cpu"})
    predictor = model.fit(rows, pd.Series(values, name=name)).predictor_
    return lambda inputs: _interval(predictor, inputs, name)


def _interval(predictor: Predictor, inputs: pd.DataFrame, target: str) -> Values:
    """A probability has no interval, and its ends are NaN."""
    predicted = pd.concat(
        pd.DataFrame(predictor.columns(block)) for block in predictor.blocks(inputs, None, None)
    )
    return np.array(predicted.reindex(columns=[f"{end}_{target}" for end in ENDS]), float).T
