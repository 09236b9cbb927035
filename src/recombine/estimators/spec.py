"""All that it takes to build a model again: the content of model.json."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import nn

from recombine.core import Target
from recombine.models.backbones import make_backbone
from recombine.models.ensemble import Ensemble
from recombine.models.factored import Factored
from recombine.models.factored.scalar_readouts import Calibration, scalar_readout
from recombine.models.network import Network, wire
from recombine.models.outputs import Outputs
from recombine.models.own import in_default_layout, running
from recombine.models.wirings import AIN
from recombine.settings import ModelSettings


@dataclass(frozen=True)
class ModelSpec:
    """`preparation` says how inputs are fed; `scaling` holds each numeric target's mean and deviation."""

    settings: ModelSettings
    modality: str
    preparation: dict[str, Any]
    targets: list[Target]
    scaling: dict[str, list[float]] = field(default_factory=dict)
    # Factored: for each target that is read off a position or a size, where its levels lie.
    calibrations: dict[str, Calibration] = field(default_factory=dict)
    # Of the user's own backbone: its `code_hash`.
    code: str = ""
    # The column that the inputs came from.
    input: str | None = None

    def build(self) -> Network:
        """A model with new weights, drawn from torch's random state."""
        outputs = Outputs(self.targets, self.scaling)
        with running(self.settings.backbone) if self.settings.imports_code else nullcontext():
            network = Network(self._wiring(), self.settings, self.targets, outputs, self.example())
        if self.settings.imports_code:
            network.wiring.register_forward_pre_hook(in_default_layout)
        for i, target in enumerate(self.targets):
            if target.name in self.calibrations:
                network.heads.readouts[i] = scalar_readout(target, self.calibrations[target.name])
        return network

    @property
    def members(self) -> int:
        """How many networks stand beside the forest."""
        return self.settings.members if self.settings.model == "ensemble" else 0

    def assemble(self) -> Network | Ensemble:
        """What a run's stored weights fit: one network, or a forest with its networks."""
        if not self.settings.has_forest:
            return self.build()
        return Ensemble([self.build() for _ in range(self.members)], Outputs(self.targets, self.scaling))

    def _wiring(self) -> nn.Module:
        if self.settings.model != "factored":
            return wire(self.settings, self.backbone, len(self.targets))
        views = [self.settings.views.get(target.name, "whole") for target in self.targets]
        ain = partial(AIN, self.backbone, private_stages=self.settings.private_stages)
        return Factored(views, self.preparation["channels"], ain)

    def backbone(self) -> nn.Module:
        return make_backbone(self.settings, self.modality, self.preparation)

    def example(self) -> Any:
        """A batch of the shape that the model reads."""
        if self.modality == "molecule":
            from recombine.models.graphs import example_batch

            return example_batch()
        side = self.preparation["side"]
        return torch.zeros(2, self.preparation["channels"], side, side)

    def to_json(self) -> dict[str, Any]:
        return {
            "settings": self.settings.model_dump(include=set(ModelSettings.model_fields), exclude_none=True),
            "modality": self.modality,
            "preparation": self.preparation,
            "targets": [asdict(target) for target in self.targets],
            "scaling": self.scaling,
            "gauges": self.calibrations,
            "code": self.code,
            "input": self.input,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ModelSpec":
        # The stored weights replace pretrained ones, so nothing needs downloading.
        settings = ModelSettings.parse(stored["settings"] | {"pretrained": False})
        targets = [Target(**target | {"levels": tuple(target["levels"])}) for target in stored["targets"]]
        stored["calibrations"] = stored.pop("gauges")
        return replace(cls(**stored), settings=settings, targets=targets)
