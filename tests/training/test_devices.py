import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.utils import backend_registration

import recombine
from recombine.estimators.networks.training.augment import rotate

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.skipif(
    torch.accelerator.is_available() or not hasattr(backend_registration, "_DummyBackendModule"),
    reason="needs a PyTorch that can simulate a device, and no real one",
)
@pytest.mark.system
def test_training_and_prediction_work_on_a_device_without_float64():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        Path(__file__).with_name("on_second_device.py"),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_rotation_is_as_exact_under_mixed_precision():
    images, results = torch.rand(2, 1, 64, 64), []
    for mixed in (False, True):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            results.append(rotate(images))
    torch.testing.assert_close(*results)


@needs_cuda
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_callers_random_state_on_the_gpu_is_left_alone(tiny, tmp_path, device):
    before = torch.cuda.get_rng_state()
    recombine.train(**tiny, device=device, augment="rotate", out=tmp_path)
    assert torch.equal(before, torch.cuda.get_rng_state())
