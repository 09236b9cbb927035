"""`export`: an image model as one ONNX file, from raw pixels to the user's own labels."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recombine.core import Target
from recombine.errors import InputError, import_extra
from recombine.estimators.spec import ModelSpec
from recombine.files import FORMAT, PathLike, atomic
from recombine.jobs.folders import refuse_overwriting
from recombine.jobs.runs import load_model
from recombine.training.batches import as_floats

OPSET = 18  # the first whose Resize antialiases, as Pillow does
_TOLERANCE = 1e-3


def export(run: PathLike, *, out: PathLike = "model.onnx", trust_code: bool = False) -> Path:
    """Write the run's model as ONNX, after checking that onnxruntime predicts as torch does.

    The input `images` is uint8 [B, H, W, C], of any size and with the model's channels. The outputs [B]
    are named and filled as the columns of predictions.csv are: `pred_<target>` and `confidence_<target>`.
    """
    refuse_overwriting(Path(out))
    model, spec = load_model(Path(run), trust_code)
    if spec.modality != "image":
        raise InputError(f"Only image models can be exported, and {run} reads molecules. Use `predict`.")
    onnx, runtime, _ = (import_extra(name, "onnx") for name in ("onnx", "onnxruntime", "onnxscript"))
    columns = Columns(model, spec.targets).eval()
    images = _probe_images(spec)
    graph = _traced(columns, images, run)
    _add_preparation(onnx, graph.graph, spec)
    _add_labels(onnx, graph.graph, spec.targets)
    about = {"format": FORMAT, **spec.preparation, "targets": list(map(asdict, spec.targets))}
    onnx.helper.set_model_props(graph, {"recombine": json.dumps(about)})
    content = graph.SerializeToString()
    _check(runtime.InferenceSession(content, providers=["CPUExecutionProvider"]), columns, images, run)
    with atomic(Path(out)) as draft:
        draft.write_bytes(content)
    return Path(out)


class Columns(nn.Module):
    """Images [B, C, H, W] to one tensor [B] for each of `names`. A class comes as its level's position."""

    def __init__(self, model: Any, targets: list[Target]) -> None:
        super().__init__()
        self.model, self.targets = model, targets
        self.names = [
            f"{prefix}_{target.name}"
            for target in targets
            for prefix in (("level", "confidence") if target.kind == "class" else ("pred",))
        ]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        answer, columns = self.model.predict(pixels), []
        for i, target in enumerate(self.targets):
            value = answer.values[:, i]
            columns += [value.long(), answer.confidence[:, i]] if target.kind == "class" else [value]
        return columns


def _probe_images(spec: ModelSpec) -> Tensor:
    """Bright boxes on darker ground: on plain noise, a model that looks for an object decides by ties."""
    side, channels = spec.preparation["side"], spec.preparation["channels"]
    random = np.random.default_rng(0)
    images = random.integers(0, 30, (5, side, side, channels), np.uint8)
    for image in images:
        (top, left), size = random.integers(0, side // 2, 2), side // 3
        image[top : top + size, left : left + size] += random.integers(120, 220, channels, np.uint8)
    return torch.from_numpy(images)


def _traced(columns: Columns, images: Tensor, run: PathLike) -> Any:
    try:
        with _quiet():
            program = torch.onnx.export(
                columns,
                (as_floats(images[:2]).contiguous(),),
                input_names=["pixels"],
                output_names=columns.names,
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except RuntimeError as error:
        reason = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(f"The model in {run} does something that ONNX cannot express: {reason}") from error
    assert program is not None
    return program.model_proto


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, which a user can do nothing about."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _add_preparation(onnx: Any, graph: Any, spec: ModelSpec) -> None:
    """Put before the traced `pixels` what reading an image does: resize, round to bytes, scale to 0..1."""
    side, channels = spec.preparation["side"], spec.preparation["channels"]
    node = onnx.helper.make_node
    resize = {"mode": "linear", "antialias": 1, "exclude_outside": 1, "axes": [2, 3]}
    steps = [
        node("Cast", ["images"], ["images/float"], to=onnx.TensorProto.FLOAT),
        node("Transpose", ["images/float"], ["images/planes"], perm=[0, 3, 1, 2]),
        node("Constant", [], ["images/size"], value_ints=[side, side]),
        node("Resize", ["images/planes", "", "", "images/size"], ["images/resized"], **resize),
        node("Round", ["images/resized"], ["images/rounded"]),
        node("Constant", [], ["images/white"], value_float=255.0),
        node("Div", ["images/rounded", "images/white"], ["pixels"]),
    ]
    for position, step in enumerate(steps):
        graph.node.insert(position, step)
    shape = ["batch", "height", "width", channels]
    graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("images", onnx.TensorProto.UINT8, shape))


def _add_labels(onnx: Any, graph: Any, targets: list[Target]) -> None:
    """Give each class its label as text, beside its position."""
    for target in targets:
        if target.kind == "class":
            levels, position, label = (f"{prefix}_{target.name}" for prefix in ("levels", "level", "pred"))
            graph.initializer.append(onnx.numpy_helper.from_array(np.array(target.levels, object), levels))
            graph.node.append(onnx.helper.make_node("Gather", [levels, position], [label]))
            graph.output.append(onnx.helper.make_tensor_value_info(label, onnx.TensorProto.STRING, ["batch"]))


def _check(session: Any, columns: Columns, images: Tensor, run: PathLike) -> None:
    """On another batch size than the traced one. Positions are left out: near a tie, either is right."""
    with torch.no_grad():
        ours = columns(as_floats(images))
    theirs = session.run(columns.names, {"images": images.numpy()})
    for name, expected, found in zip(columns.names, ours, theirs, strict=True):
        if expected.is_floating_point() and not np.allclose(found, expected.numpy(), _TOLERANCE, _TOLERANCE):
            raise InputError(f"onnxruntime does not give the {name} that {run} does, so nothing was written.")
