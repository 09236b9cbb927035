"""Raising now what `learn` would refuse later, or would get wrong without a word."""

import torch
from torch import Tensor

from recombine.errors import InputError
from recombine.estimators.compatibility import check_compatibility
from recombine.estimators.spec import ModelSpec
from recombine.models.network import Network
from recombine.models.own import running, warn_of_unused
from recombine.models.weights import Weights, load_weights, weights_of
from recombine.settings import FitSettings
from recombine.training.context import TrainingData
from recombine.training.generations import inherit
from recombine.training.phases import plan


def dry_run(spec: ModelSpec, data: TrainingData, settings: FitSettings, start: Weights | None = None) -> None:
    check_compatibility(settings, data, spec.modality)
    plan(settings, len(data.labelled), len(data.train) + len(data.unlabelled or ()))
    with torch.random.fork_rng(devices=[]):
        model = spec.build()
        if settings.imports_code:
            warn_of_unused(settings)
            _check_own(spec, model)
    if start:
        inherit(model, start)


def _check_own(spec: ModelSpec, model: Network) -> None:
    """Streams, generations and selection all build the backbone again, and copy weights into it."""
    name, twin, example = spec.settings.backbone, spec.build(), spec.example()
    if {id(weight) for weight in model.parameters() if weight.requires_grad} & set(
        map(id, twin.parameters())
    ):
        raise InputError(
            f"The backbone {name} returns the same weights each time, so streams and runs would share them. "
            "Build the layers inside the function, or return a copy.deepcopy."
        )
    batch = torch.rand_like(example) if isinstance(example, Tensor) else example

    def outputs(network: Network) -> Tensor:
        torch.manual_seed(0)  # for layers that are random on purpose
        return network.eval()(batch)

    with running(name):
        load_weights(twin, weights_of(model))
        alike = torch.allclose(outputs(model), outputs(twin), atol=1e-5, equal_nan=True)
        twin.train()(batch).sum().backward()
    if not alike:
        raise InputError(
            f"The backbone {name} holds random values that are not in its state_dict, so it could not be saved. "
            "Keep tensors with register_buffer, and layers in an nn.ModuleList."
        )
