"""Our own DINOv2 against the library's."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import recombine
from recombine.features.encoder import DEFAULT_PROCESSOR, Encoder, pixel_scaling
from recombine.features.pretrained import choose_encoder, load_network
from recombine.models.dinov2 import Dinov2


@pytest.fixture
def folder(save_encoder):
    """With random norms, biases and layer scales, which all start as ones or zeros."""
    folder, random = save_encoder("dinov2"), torch.Generator().manual_seed(0)
    weights = load_file(folder / "model.safetensors")
    weights = {name: each + 0.3 * torch.randn(each.shape, generator=random) for name, each in weights.items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "preprocessor_config.json").write_text(json.dumps(DEFAULT_PROCESSOR))
    return folder


@pytest.mark.parametrize("size", [(8, 8), (12, 20), (80, 80)])
@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-5), (True, 0.03)])
def test_it_gives_the_librarys_states(folder, size, bfloat16, tolerance):
    record, pixels = choose_encoder(str(folder)), torch.randn(3, 3, *size)
    ours = pickle.loads(pickle.dumps(Encoder(record, *size))).network
    theirs = load_network(record, "vision_model")(
        pixel_values=pixels, output_hidden_states=True
    ).hidden_states
    with torch.autocast("cpu", enabled=bfloat16):
        states = ours(pixels, output_hidden_states=True).hidden_states
    assert isinstance(ours, Dinov2)
    assert all((a - b).norm() < tolerance * b.norm() for a, b in zip(states, theirs, strict=True))


def test_bfloat16_runs_on_a_processor_that_has_only_avx2():
    code = (
        "import torch; from recombine.models.packed import PackedLinear\n"
        "with torch.autocast('cpu'): print(PackedLinear(2 * torch.eye(2), torch.ones(2))(torch.ones(1, 2)).tolist())"
    )
    older = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=older, text=True) == "[[3.0, 3.0]]\n"


def test_its_preprocessing_is_the_librarys(folder):
    record = choose_encoder(str(folder))
    asking_the_library = record | {"preprocessing": record["preprocessing"] | {"processor_config.json": {}}}
    assert np.allclose(pixel_scaling(record), pixel_scaling(asking_the_library), atol=1e-6)


def test_weights_that_do_not_fit_are_named(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["encoder.layer.1.mlp.fc2.bias"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(recombine.InputError, match=r"fc2\.bias is missing"):
        Encoder(choose_encoder(str(folder)), 8, 8)


def test_it_needs_no_import_of_the_library(folder):
    code = (
        "import sys; from recombine.features import encoder, pretrained;"
        "encoder.Encoder(pretrained.choose_encoder(sys.argv[1]), 8, 8); sys.exit('transformers' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, folder]).returncode == 0


@pytest.mark.onnx
def test_it_is_exported(folder, stripes, tmp_path):
    run = recombine.train(**stripes, encoder=folder, model="probe", precision="float32", out=tmp_path / "run")
    paths = [stripes["data"].parent / f"{row}.png" for row in range(0, 96, 9)]
    session = onnxruntime.InferenceSession(recombine.export(run, out=tmp_path / "model.onnx"))
    (confidence,) = session.run(["confidence_colour"], {"images": np.stack(list(map(Image.open, paths)))})
    assert confidence == pytest.approx(run.predict(paths)["confidence_colour"], abs=1e-3)
