import json
import os
import subprocess
import sys
import time

import pandas as pd
import pytest
import tomli_w
from safetensors import safe_open

import recombine


@pytest.fixture(scope="session")
def study_file(tiny, tmp_path_factory):
    """Three runs that spend most of their steps imitating."""
    path = tmp_path_factory.mktemp("study") / "study.toml"
    settings = {"method": "sem-il", "generations": 2, "steps": 120, "imitation_steps": 80}
    path.write_text(tomli_w.dumps(tiny | settings | {"grid": {"seed": [0, 1, 2]}}))
    return path


@pytest.fixture(scope="session")
def outcome():
    """All of a study that must not depend on where it ran, or on how often it was killed."""

    def read(folder):
        results = pd.read_csv(folder / "results.csv").drop(columns=["seconds", "cpu_seconds"])
        weights = [(folder / "runs" / run / "model.safetensors").read_bytes() for run in results["run"]]
        return results.to_csv(), weights

    return read


@pytest.fixture(scope="session")
def unbroken(study_file, outcome):
    return outcome(recombine.sweep(study_file, out=study_file.with_name("unbroken"), workers=1).folder)


@pytest.fixture
def launch():
    """Start the command in a process of its own, which does not outlive the test."""
    started = []

    def start(*arguments, **environment):
        command = [sys.executable, "-m", "recombine", *map(str, arguments)]
        started.append(subprocess.Popen(command, env=os.environ | environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def reached():
    """Wait until some run under the folder has saved a step in the range; return that run's folder.

    The command needs `--checkpoint-seconds 0`, to save at every step.
    """

    def step_of(path):
        # The header alone: loading the tensors at every look would keep a core busy.
        with safe_open(path, "numpy") as stored:
            return json.loads(stored.metadata()["state"])["position"]["total_steps"]

    def wait(process, folder, steps):
        while process.poll() is None:
            for path in folder.rglob("checkpoint.safetensors"):
                try:
                    if step_of(path) in steps:
                        return path.parent
                except FileNotFoundError:  # the run has just ended
                    pass
            time.sleep(0.01)
        raise AssertionError(f"The command ended with {process.returncode} before a step in {steps}.")

    return wait
