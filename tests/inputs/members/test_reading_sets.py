"""Sets are found with no flag, and read alike however they are written."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from recombine import InputError
from recombine.data import load
from recombine.data.inputs.members.mutations import mutated, read_mutations
from tests.sets import WILD, pairs, scan

THREE = {"M": "Met", "K": "Lys", "T": "Thr", "A": "Ala", "Y": "Tyr", "I": "Ile", "W": "Trp", "Q": "Gln"}
THREE |= {"R": "Arg", "S": "Ser", "D": "Asp", "E": "Glu", "G": "Gly", "L": "Leu", "P": "Pro"}


def read(table, **given):
    path = table if not isinstance(table, pd.DataFrame) else None
    return load(given | {"data": path and str(path)}, None if path else table, prefetch=lambda source: None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(f"A23G{mark}K45R", "A23G K45R") for mark in (":", ",", ", ", "/", " ", ";", "+", "_", "-")],
        ("['A23G', 'K45R']", "A23G K45R"),
        ("p.Ala23Gly, p.Ala23Gly", "A23G"),
        ("p.Met1?", "M1?"),
        ("A23-:K45R", "A23- K45R"),
        ("p.[Ala23Gly;Lys45Arg]", "A23G K45R"),
        ("NP_000537.3:p.(Ala23Gly)", "A23G"),
        ("a23g", "A23G"),
        *[(text, "Q5*") for text in ("Q5*", "Q5X", "p.Gln5Ter")],
        *[(text, "") for text in ("", "WT", "_wt", "p.=", "p.(=)", "p.Ala23=", "A23A")],
        ("p.[Lys4del;Ala7_Gly8insTrp]", "K4- A7_Gly8insTrp"),
        ("c.[12A>G;30C>T]", "A12G C30T"),
    ],
)
def test_mutations_as_the_field_writes_them(text, expected):
    assert " ".join(map(str, read_mutations(text))) == expected


def test_proteingym_mavedb_and_sequences_are_the_same_sets():
    table = scan(150)
    sets = list(map(read_mutations, table["mutant"]))
    sequences = [mutated(WILD, each) for each in sets]
    hgvs = [
        f"p.[{';'.join(f'{THREE[m.wild]}{m.site}{THREE[m.new]}' for m in each[::-1]) or '='}]"
        for each in sets
    ]
    score, noise = table["score"], np.linspace(0.1, 0.2, len(table))
    gym = {
        "mutant": table["mutant"],
        "mutated_sequence": sequences,
        "DMS_score": score,
        "DMS_score_bin": score > 0.5,
    }
    mave = {
        "accession": [f"urn:1#{i}" for i in table.index],
        "hgvs_nt": "NA",
        "hgvs_pro": hgvs,
        "score": score,
    }
    counted = table.assign(num_mutations=list(map(len, sets)), score_wt_norm=score - 1)
    tables = {"mutant": gym, "hgvs_pro": mave | {"se": noise}, "seq": {"seq": sequences, "fitness": score}}
    for name, columns in [*tables.items(), ("mutant", counted)]:
        dataset, settled = read(pd.DataFrame(columns))
        assert settled["inputs"] == settled["factors"] == [name]
        assert np.array_equal(dataset.labels[:, 0], score)
        assert [dataset.factors[0].levels[at] for at in dataset.codes[:, 0]] == table["mutant"].tolist()


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("K2G:T3", r"line 42, column mutant: 'T3' is no mutation"),
        ("K2G:K2L", "line 42, column mutant: .* changes one site twice"),
        ("A2G", "has K at site 2 in .*line 6, but A in .*line 42"),
    ],
)
def test_a_wrong_mutation_is_named_with_its_line(tmp_path, cell, message):
    table = scan(50)
    table.loc[40, "mutant"] = cell
    table.to_csv(tmp_path / "scan.csv", index=False)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "scan.csv")


def test_sequences_of_several_lengths_must_be_aligned():
    table = scan(50)
    sequences = [
        mutated(WILD, read_mutations(each)) + "G" * (at % 3 == 2) for at, each in table["mutant"].items()
    ]
    with pytest.raises(InputError, match=r"row 2, .* 13 letters, and the others 12\. Align"):
        read(pd.DataFrame({"mutated_sequence": sequences, "DMS_score": table["score"]}))


def test_a_variant_of_unknown_protein_change_is_not_the_wild_type(tmp_path):
    table = scan(50).set_axis(["hgvs_pro", "scores.score"], axis=1)
    table.loc[5:7, "hgvs_pro"] = ["", "NA", "p.?"]
    table.to_csv(tmp_path / "scores.csv", index=False)
    assert np.flatnonzero(~read(tmp_path / "scores.csv")[0].usable).tolist() == [5, 6, 7]


def test_a_table_whose_only_input_cannot_be_read_never_trains():
    table = scan(300)
    table = table.assign(mutant=table["mutant"].str.replace(r"(\d+)", r"<\1>", regex=True))
    with pytest.raises(InputError, match="'mutant' tells the rows apart"):
        read(table.assign(count=table["mutant"].str.count("<")), targets="score")


def test_a_variant_of_four_letters_is_a_site_a_letter():
    table = pd.DataFrame({"combo": list(map("".join, product("AVL", "D", "GWF", "KRE")))})
    dataset, settled = read(table.assign(fitness=np.linspace(0, 1, 27)))
    assert settled["factors"] == ["combo 1", "combo 3", "combo 4"] and dataset.members is None


def test_columns_are_swappable_where_the_data_agrees():
    table = pairs()
    dataset, settled = read(table, targets="synergy")
    assert settled["unordered"] == ["drug_a", "drug_b"] and len(set(dataset.members.ids)) == 91
    first = table["drug_a"].str[4:].astype(int)
    assert read(table.assign(synergy=table["synergy"] + first / 2), targets="synergy")[0].members is None
    assert read(table, targets="synergy", unordered="none")[0].members is None


def test_a_dose_travels_with_its_drug_and_a_control_is_no_member():
    rows = [("A", 1, "B", 2), ("B", 2, "A", 1), ("A", 2, "B", 1), ("A", 1, "DMSO", 0), ("C", 0, "A", 1)]
    table = pd.DataFrame(rows, columns=["drug_row", "conc_r", "drug_col", "conc_c"]).assign(
        y=np.arange(5) / 7
    )
    dataset, settled = read(table, targets="y", unordered="drug_row,drug_col")
    assert pd.factorize(dataset.source.store.identities(np.arange(5)))[0].tolist() == [0, 0, 1, 2, 2]
    assert dataset.members.orders.tolist() == [2, 2, 2, 1, 1] and settled["factors"] == [
        "drug_row",
        "drug_col",
    ]


def test_members_joined_in_one_cell():
    table = pairs(lines=["A375"])
    table = pd.DataFrame({"condition": table["drug_a"] + "+" + table["drug_b"], "p1": table["synergy"]})
    table.loc[len(table)], table.loc[len(table) + 1] = ("ctrl + drug3", 0.5), ("drug3", 0.4)
    dataset, settled = read(table.assign(p2=-table["p1"], plate="P1", q=0.5 * table["p1"]), targets="p*")
    assert settled["targets"] == ["p1", "p2"] and settled["inputs"] == ["condition"]
    assert len(dataset.members.names) == 14 and dataset.codes[-1] == dataset.codes[-2]


def test_a_two_way_table(tmp_path):
    (tmp_path / "trial.csv").write_text(",Oslo,Lima,Pune\nG1,1.5,2.5,\nG2,3.5,4.5,5.5\n")
    dataset, settled = read(tmp_path / "trial.csv", matrix="genotype,place,yield")
    rows = dataset.source.frame[dataset.usable]
    assert settled["factors"] == ["genotype", "place"] and dataset.labels[dataset.usable, 0].sum() == 17.5
    assert rows.iloc[-1].tolist() == ["G2", "Pune", "5.5"]


@pytest.mark.parametrize(
    "text",
    [
        ",Oslo,Lima,Mean\nG1,1,2,1.5\n",
        ",Oslo,Lima\nG1,1,2\nG2,3,4\nTotal,4,6\n",
        ",a,b,c,d,e,Summe\nG1,5,6,5,6,5,27\nG2,1,2,3,4,5,15\n",
        ",Oslo,Lima\nG1,5,1\nG2,6,2\nG3,5,3\nG4,6,4\nG5,5,5\nSumme,27,15\n",
    ],
)
def test_a_margin_is_no_level(tmp_path, text):
    (tmp_path / "trial.csv").write_text(text)
    with pytest.raises(InputError, match="sums up the other cells"):
        read(tmp_path / "trial.csv", matrix="genotype,place,yield")


def test_a_triangle_of_interactions_holds_pairs_in_any_order():
    genes, noise = [f"gene{i}" for i in range(20)], np.random.default_rng(0).normal(size=(20, 20))
    table = pd.DataFrame(noise, genes, genes)
    triangle = table.mask(np.tri(20, dtype=bool)).reset_index()
    assert read(triangle, matrix="query,array,score")[1]["unordered"] == ["query", "array"]
    assert read(table.reset_index(), matrix="query,array,score")[0].members is None


def test_where_picks_one_of_several_proteins():
    first = scan(50).assign(protein="one")
    table = pd.concat([first, first.assign(protein="two", mutant=first["mutant"].str.replace("K2", "H2"))])
    dataset, _ = read(table, where="protein=two")
    assert (
        dataset.usable.sum() == len(first)
        and "H2G" in dataset.members.names
        and "K2G" not in dataset.members.names
    )


def test_codes_that_look_like_mutations_are_names():
    table = pd.DataFrame(product(["L1a", "L2a", "L1c", "L3d", "L4e"], "uvw"), columns=["ligand", "base"])
    assert read(table.assign(rate=np.linspace(0, 1, 15)), targets="rate")[0].members is None


def test_a_replicate_of_the_target_does_not_travel_with_a_member():
    table = pairs().rename(columns={"drug_a": "drug_1", "drug_b": "drug_2"})
    table = table.assign(synergy_1=table["synergy"] + 0.01, synergy_2=table["synergy"] - 0.01)
    with pytest.raises(InputError, match="'synergy_1' is continuous"):
        read(table, targets="synergy", unordered="drug_1,drug_2")
