"""The papers' published settings: `--preset paper`."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

# Camposampiero et al. 2025, then what differs by data set.
ATTRIBUTES: dict[str, Any] = {
    "model": "monolithic",
    "backbone": "resnet18",
    "image_size": 64,
    "augment": ["blur"],
    "optimizer": "adamw",
    "lr": 1e-3,
    "schedule": "constant",
    "batch_size": 1024,
    "epochs": 50,
    "select": "wio",
    "aux_loss": 10.0,
    "readout": "linear",
}
ATTRIBUTES_BY_MODEL = {"separate": {"readout": "fpe"}}
ATTRIBUTES_BY_SET: dict[str, dict[str, Any]] = {
    "cars3d": {"epochs": 500},
    "clevr": {"epochs": 250, "image_size": 128},
    "iraven": {"augment": ["blur", "rotate"]},
}
# The networks are by backbone, or by wiring and backbone.
NETWORKS: dict[str, dict[str, Any]] = {
    "mlp": {"as_published": True},
    "resnet18": {"as_published": True},
    "ain resnet18": {"private_stages": 0, "readout": "slice"},
    "timm:vit_base_patch16_224": {"as_published": True, "batch_size": 256},
}
UNBLURRED: dict[str, dict[str, Any]] = {"cars3d": {"augment": []}, "clevr": {"augment": []}}
# Nominal factors that the FPE readout encodes as ordered ones.
ORDERED = {"3dshapes": ("floor", "wall", "object", "shape"), "mpi3d": ("colour", "background")}
# The sets on which the pairwise rule was not run for every pair of factors.
PAIRS = {
    "dsprites": [("shape", "scale")],
    "mpi3d": list(combinations(("colour", "shape", "size", "height", "background"), 2)),
}

# Ren et al. 2023 on images, then each set's factors and sub-sampling.
REGRESSION: dict[str, Any] = {
    "model": "monolithic",
    "rule": "combinations",
    "backbone": "resnet18",
    "image_size": 32,
    "optimizer": "sgd",
    "lr": 1e-3,
    "weight_decay": 5e-4,
    "schedule": "cosine",
    "batch_size": 128,
    "epochs": 2000,
    "groups": 4,
    "values": 10,
    "temperature": 1.0,
    "teacher_temperature": 1.0,
    "sem_norm": False,
    "generations": 10,
    "student": "seeded",
    "imitation_epochs": 50,
    "head_epochs": 2,
}
REGRESSION_BY_METHOD = {method: {"epochs": None, "interaction_epochs": 200} for method in ("il", "sem-il")}
REGRESSION_BY_METHOD["given-g"] = {"factor_loss": 0}
REGRESSION_BY_SET: dict[str, dict[str, Any]] = {
    "dsprites": {
        "factors": ["shape", "scale", "x", "y"],
        "keep_levels": {"x": 10, "y": 10},
        "per_combination": 5,
        "backbone": "cnn4",
        "image_size": 64,
    },
    "3dshapes": {"factors": ["floor", "wall", "object", "scale"], "per_combination": 1},
    "mpi3d": {
        "factors": ["colour", "shape", "x", "y"],
        "keep_levels": {"x": 10, "y": 10},
        "per_combination": 2,
    },
}
SEEDED_HEAD: dict[str, Any] = {"keep_head": True}
NUISANCES: dict[str, dict[str, Any]] = {"dsprites": {"where": {"orientation": ["1"]}}}

# Ren et al. 2023 on molecules, then what differs by data set, and by data set and backbone.
GRAPHS: dict[str, Any] = {
    "model": "monolithic",
    "backbone": "gin",
    "width": 300,
    "depth": 5,
    "dropout": 0.5,
    "readout": "linear",
    "optimizer": "adamw",
    "lr": 1e-3,
    "schedule": "cosine",
    "batch_size": 64,
    "interaction_epochs": 100,
    "groups": 30,
    "values": 10,
    "sem_norm": True,
    "generations": 5,
    "student": "fresh",
    "imitation_steps": 2_000,
}
GRAPHS_BY_SET: dict[str, dict[str, Any]] = {
    # The paper stops early without saying when.
    "molhiv": {"groups": 100, "values": 20, "patience": 20, "teacher": "best"},
    "molhiv gin": {"imitation_steps": 5_000, "readout": "mlp"},
    "molhiv gcn": {"imitation_steps": 100},
    "molpcba": {"batch_size": 256, "interaction_epochs": 50, "schedule": "constant"},
    "molpcba gcn": {
        "groups": 123,
        "values": 30,
        "imitation_steps": 10_000,
        "temperature": 0.85,
        "teacher_temperature": 2.0,
    },
    "pcqm4mv2": {
        "batch_size": 512,
        "interaction_epochs": 20,
        "student": "seeded",
        "dropout": 0.0,
        "number_loss": "l1",
    },
    "pcqm4mv2 gin": {"imitation_steps": 20_000},
    "pcqm4mv2 gcn": {"groups": 40, "values": 20, "imitation_steps": 40_000, "width": 600, "readout": "mlp"},
}


def for_molecules(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The published settings for the set of this name, or else the paper's general ones."""
    family = str(given.get("backbone", GRAPHS["backbone"])).removesuffix("-virtual")
    return GRAPHS | GRAPHS_BY_SET.get(name, {}) | GRAPHS_BY_SET.get(f"{name} {family}", {})


def for_images(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """As `for_molecules`. A `task` is Ren et al.'s, and attributes are Camposampiero et al.'s."""
    if given.get("task"):
        return (
            REGRESSION
            | REGRESSION_BY_SET.get(name, {})
            | REGRESSION_BY_METHOD.get(given.get("method", ""), {})
        )
    return ATTRIBUTES | ATTRIBUTES_BY_SET.get(name, {}) | ATTRIBUTES_BY_MODEL.get(given.get("model", ""), {})
