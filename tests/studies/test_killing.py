"""Real processes, really killed. Imitation takes the steps 21 to 100 of 120."""

import random
import signal
import time

import pytest
import tomli_w
from filelock import FileLock

from recombine.core.settings.layers import read_config

pytestmark = pytest.mark.system


def kill_soon(process, rng):
    time.sleep(rng.uniform(0, 0.05))
    process.kill()
    assert process.wait() == -signal.SIGKILL


def test_a_run_killed_twice_ends_with_the_same_weights(
    study_file, unbroken, launch, reached, run_command, tmp_path
):
    settings = read_config(study_file)
    del settings["grid"]
    (tmp_path / "c.toml").write_text(tomli_w.dumps(settings))
    command, rng = ["train", "--config", tmp_path / "c.toml", "--out", tmp_path / "run"], random.Random(0)
    for steps in (range(2, 60), range(60, 100)):
        process = launch(*command, "--checkpoint-seconds", 0)
        reached(process, tmp_path, steps)
        kill_soon(process, rng)
    assert run_command(*command)[0] == 0
    assert (tmp_path / "run/model.safetensors").read_bytes() == unbroken[1][0]


def test_so_does_a_sweep(study_file, unbroken, outcome, launch, reached, run_command, tmp_path):
    command = ["sweep", study_file, "--out", tmp_path, "--workers"]
    for number, steps in ((signal.SIGKILL, range(2, 30)), (signal.SIGTERM, range(55, 80))):
        process = launch(*command, 2, "--checkpoint-seconds", 0)
        reached(process, tmp_path, steps)
        process.send_signal(number)
        assert process.wait() == {signal.SIGKILL: -number, signal.SIGTERM: 128 + number}[number]
        for run in (tmp_path / "runs").iterdir():
            with FileLock(run / ".lock", timeout=30):  # no worker outlives its launcher
                pass
    assert run_command(*command, 1)[0] == 0
    assert outcome(tmp_path) == unbroken
