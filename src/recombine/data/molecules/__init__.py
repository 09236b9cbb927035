"""Molecules as inputs: readers, the store of their graphs and features, and substructures as factors."""

from recombine.data.molecules.graphs import Graphs
from recombine.data.molecules.ogb import is_ogb, read_ogb
from recombine.data.molecules.sdf import read_sdf, sdf_chunks
from recombine.data.molecules.smiles import find_smiles_column, is_spelt_as_smiles, readable_rows, survey
from recombine.data.molecules.store import MoleculeStore
from recombine.data.molecules.substructures import with_substructures

__all__ = [
    "Graphs",
    "MoleculeStore",
    "find_smiles_column",
    "is_ogb",
    "is_spelt_as_smiles",
    "read_ogb",
    "read_sdf",
    "readable_rows",
    "sdf_chunks",
    "survey",
    "with_substructures",
]
