import pandas as pd

import recombine


def confounds(*rows, columns=("shape", "colour")):
    data = pd.DataFrame([row.split() for row in rows * 5], columns=columns)
    return recombine.data.show(data, factors=list(data)).confounds


FULL = ("bag red", "bag blue", "hat red", "hat blue")


def test_a_linked_design_has_none():
    assert confounds(*FULL) == []
    assert confounds("bag red", "hat red") == []


def test_a_block_apart_is_named_once():
    assert confounds(*FULL, "shoe black", "boot black") == [
        "shape boot or shoe occurs only with colour black, and the reverse, so shape and colour cannot be told "
        "apart there."
    ]


def test_a_level_with_one_partner_is_named():
    assert confounds(*FULL, "shoe red") == [
        "shape shoe occurs only with colour red, so a model may confuse shape with colour there."
    ]


def test_an_alias_among_three_factors_is_found_though_every_pair_is_linked():
    first, *_ = confounds("bag red small", "bag blue large", "hat red large", columns=list("abc"))
    assert "1 of 3 effects cannot be estimated" in first
    half = ("bag red small", "bag blue large", "hat red large", "hat blue small")
    assert confounds(*half, columns=list("abc")) == []


def test_data_show_prints_them(tmp_path, run_command):
    (tmp_path / "a.csv").write_text("shape,colour\n" + "bag,red\nbag,blue\nshoe,black\n" * 4)
    assert (
        "Confounds\n  shape shoe occurs only with colour black"
        in run_command("data", "show", tmp_path / "a.csv")[1]
    )
