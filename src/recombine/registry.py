"""The three seams: kinds of input, estimators (`--model`) and methods (`--method`).

A member is one class, and one line here. It is imported on first use, so that splitting never loads torch.
"""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Generic, TypeVar

from recombine.errors import unknown

if TYPE_CHECKING:
    from recombine.core import InputKind
    from recombine.estimators.base import Estimator
    from recombine.methods.base import Method

Member = TypeVar("Member")


class Registry(Mapping[str, Member], Generic[Member]):
    """Members by name. `classes` holds each one's class, or its 'module:Class'; it is called with the name."""

    def __init__(self, what: str, classes: dict[str, str | type[Member]]) -> None:
        self.what, self.classes = what, classes

    def __getitem__(self, name: str) -> Member:
        if name not in self.classes:
            raise unknown(self.what, name, self.classes)
        member = self.classes[name]
        return (resolve_name(member) if isinstance(member, str) else member)(name)  # type: ignore[call-arg]

    def __contains__(self, name: object) -> bool:
        return name in self.classes

    def __iter__(self) -> Iterator[str]:
        return iter(self.classes)

    def __len__(self) -> int:
        return len(self.classes)


# Asked in this order whether a file is theirs, and from the last to the first whether a column is.
INPUT_KINDS: "Registry[InputKind]" = Registry(
    "kind of input",
    {
        "molecule": "recombine.inputs.molecules.kind:Molecules",
        "vector": "recombine.inputs.vectors.kind:Vectors",
        "image": "recombine.inputs.images.kind:Images",
        "columns": "recombine.inputs.columns.kind:Columns",
    },
)
ESTIMATORS: "Registry[Estimator]" = Registry(
    "model",
    {
        "monolithic": "recombine.estimators.network:Monolithic",
        "separate": "recombine.estimators.network:Separate",
        "ain": "recombine.estimators.network:AttributeInvariant",
        "factored": "recombine.estimators.factored:FactoredViews",
        "readouts": "recombine.estimators.readouts:Readouts",
        "probe": "recombine.estimators.readouts:Probe",
        "adaptive": "recombine.estimators.adaptive:Adaptive",
        "forest": "recombine.estimators.ensemble:Forest",
        "ensemble": "recombine.estimators.ensemble:ForestAndNetworks",
        "blend": "recombine.estimators.columns.blend:Blended",
        "additive": "recombine.estimators.columns.rivals:FreeWilson",
        "boosted": "recombine.estimators.columns.rivals:BoostedTrees",
    },
)
METHODS: "Registry[Method]" = Registry(
    "method",
    {
        "baseline": "recombine.methods.supervised:Baseline",
        "baseline-plus": "recombine.methods.supervised:BaselinePlus",
        "sem": "recombine.methods.supervised:Simplicial",
        "il": "recombine.methods.iterated:Iterated",
        "sem-il": "recombine.methods.iterated:IteratedSimplicial",
        "given-g": "recombine.methods.pretrained:GivenFactors",
        "beta-vae": "recombine.methods.pretrained:BetaVAE",
    },
)
