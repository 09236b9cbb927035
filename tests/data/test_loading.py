import contextlib
import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recombine
from recombine.core.errors import InputError
from recombine.core.settings import DataSettings
from recombine.data import load, require_targets
from recombine.data.sources import stream_source

GRID = pd.DataFrame(
    itertools.product(["box", "ball"], ["red", "blue", "green"], [1, 2]), columns=["shape", "colour", "size"]
)


def names(things):
    return [thing.name for thing in things]


def test_a_bare_table_uses_its_attributes_but_no_identifier_or_constant():
    dataset, settled = load({"epochs": 3}, GRID.assign(id=range(12), lab="A"))
    assert dataset.source.store is None
    assert settled["factors"] == settled["targets"] == ["shape", "colour", "size"]
    assert {target.kind for target in dataset.targets} == {"class"}
    np.testing.assert_array_equal(dataset.labels, dataset.codes)


def test_a_users_bookkeeping_is_no_factor_and_the_choice_is_said(caplog):
    table = pd.concat([GRID] * 4, ignore_index=True).rename(columns={"size": "size_id"})
    rows = table.index.to_numpy()
    table = table.assign(
        image_id=rows // 2,
        serial=[f"{row}.0" for row in range(1000, 1048)],
        caption=[f"photo {min(row, 46)}" for row in rows],
        note=["blurry", "dark", "", "", "", ""] * 8,
        split=["Train", "Train", "Test"] * 16,
    )
    with caplog.at_level("INFO", "recombine"):
        dataset, _ = load({}, pd.concat([table, table.assign(serial=rows + 2000)[:12]]))
    assert names(dataset.factors) == ["shape", "colour", "size_id"] and dataset.usable.all()
    assert (
        "Factors: shape, colour, size_id. Passed over: image_id, serial, caption, note, split." in caplog.text
    )


def test_a_measurement_is_a_target_when_named_and_else_makes_the_factors_unclear():
    table = GRID.assign(price=np.linspace(0.1, 9.3, 12))
    with pytest.raises(InputError, match=r"'price' is continuous.*--factors"):
        load({}, table)
    dataset, _ = load({"targets": "Price"}, table)
    assert names(dataset.factors) == ["shape", "colour", "size"]
    assert [(target.name, target.kind) for target in dataset.targets] == [("price", "number")]


def test_a_numeric_code_is_a_class_beside_the_other_attributes_and_a_number_alone():
    together, _ = load({"targets": "shape,colour,size"}, GRID)
    alone, _ = load({"targets": "size"}, GRID)
    assert (names(together.factors), together.targets[2].kind) == (["shape", "colour", "size"], "class")
    assert (names(alone.factors), alone.targets[0].kind) == (["shape", "colour"], "number")


def test_a_blank_label_leaves_its_row_unusable_if_it_is_a_factor_or_the_only_target():
    table = GRID.astype(str)
    table.loc[1, "shape"] = table.loc[2, "colour"] = ""
    assert np.flatnonzero(
        ~load({"factors": "shape,size", "targets": "colour"}, table)[0].usable
    ).tolist() == [2]
    dataset, _ = load({"factors": "shape,size", "targets": "shape,colour"}, table)
    assert np.flatnonzero(~dataset.usable).tolist() == [1]
    assert np.flatnonzero(np.isnan(dataset.labels[:, 1]) & dataset.usable).tolist() == [2]
    assert "rows 1" in dataset.notes[0]


def test_a_line_of_totals_decides_no_level_bin_or_kind(caplog):
    totals = pd.concat([GRID, pd.DataFrame({"shape": ["Total"], "size": [18]})])
    for bins in ({}, {"size": 2}):
        clean, summed = (load({"factors": list(GRID), "bins": bins}, table)[0] for table in (GRID, totals))
        assert [factor.levels for factor in summed.factors] == [factor.levels for factor in clean.factors]
    with caplog.at_level("INFO", "recombine"):
        assay, _ = load({}, pd.DataFrame({"smiles": ["CCO", "CCN", "CCS", "Total"], "y": [1, 0, 1, 2]}))
    assert assay.targets[0].kind == "binary" and "To predict: y." in caplog.text


SCREEN = pd.DataFrame(
    {"base": list("abc") * 4, "hours": np.repeat([1, 2, 4, 8], 3), "yield": np.arange(12) * 7.3}
)


@pytest.mark.parametrize(
    ("lines", "used"),
    [
        ([("Total", 45, 481.8)], []),
        ([("SUM:", None, 482), ("Average", 3.75, 40.2)], []),
        ([("Gesamt", None, 482), ("Mittelwert", None, 40.2)], []),
        ([(None, 45, 481.8)], []),
        ([("Average", 3.75, 40.2), ("合計", None, 481.8)], []),
        ([("d", 2, 40.15), ("Somme", None, 521.95)], [12]),
        ([("d", 2, 900.0)], [12]),  # only an outlier
        ([("Total", 2, 55.0)], [12]),  # a supplier of that name
        ([("d", 2, 40.15)], [12]),  # at the mean by chance
    ],
)
def test_a_last_line_that_sums_up_the_others_is_no_experiment(lines, used):
    table = pd.concat([SCREEN, pd.DataFrame(lines, columns=SCREEN.columns)], ignore_index=True)
    dataset, _ = load({"targets": "yield"}, table, prefetch=lambda source: None)
    assert np.flatnonzero(dataset.usable).tolist() == [*range(12), *used]


def test_the_end_of_a_doubling_series_is_no_total():
    table = pd.DataFrame({"base": list("abc") * 4, "dose": 2 ** np.arange(12), "yield": np.arange(12) * 7.3})
    assert load({"targets": "yield"}, table, prefetch=lambda source: None)[0].usable.all()


def test_a_campaign_plans_the_same_with_a_line_of_totals():
    summed = pd.concat([SCREEN[:9], pd.DataFrame([("Total", 21, 262.8)], columns=SCREEN.columns)])
    asked = {"targets": "yield", "goal": "max", "budget": 2, "space": {"hours": [1, 2, 4, 8]}}
    pd.testing.assert_frame_equal(*(recombine.plan(table, **asked) for table in (SCREEN[:9], summed)))


def test_a_flag_may_name_a_column_that_holds_a_comma():
    table = GRID.assign(**{"IC50 (nM, mean)": np.linspace(0.1, 9.3, 12)})
    assert names(load({"targets": "colour,IC50 (nM, mean)"}, table)[0].targets) == [
        "colour",
        "IC50 (nM, mean)",
    ]


def test_parquet_keeps_the_order_of_an_ordered_categorical(tmp_path):
    table = GRID.assign(colour=pd.Categorical(GRID["colour"], ["red", "green", "blue"], ordered=True))
    table.loc[0, "shape"] = None
    table.to_parquet(tmp_path / "t.parquet")
    for dataset, _ in (load({}, table), load({"data": tmp_path / "t.parquet"})):
        assert dataset.factors[1].levels == ("red", "green", "blue") and dataset.factors[1].ordered


def test_na_among_a_targets_classes_is_pointed_out():
    dataset, _ = load(
        {"factors": "shape,size", "targets": "risk"}, GRID.assign(risk=["NA", "safe", "toxic"] * 4)
    )
    assert "'NA' counts as a class" in dataset.notes[0]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"factors": "shape,color"}, "Did you mean 'colour'"),
        ({"order": "sise=2,1"}, "Did you mean 'size'"),
        ({"factors": "shape,Shape"}, "named twice"),
        ({"smarts": "acid=C(=O)O"}, "needs molecules"),
        ({"task": "linear", "targets": "shape"}, "makes its own targets"),
        ({"task": "product", "factors": "shape"}, "at least 2 factors"),
    ],
)
def test_mistaken_roles_are_refused(asked, message):
    with pytest.raises(InputError, match=message):
        load(asked, GRID)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("sprite", "Did you mean 'sprites'"),
        ("label.csv", "Did you mean labels.csv"),
        ("cars3d", "data fetch cars3d"),
    ],
)
def test_data_that_is_not_there_is_met_with_the_likely_fix(tmp_path, monkeypatch, data, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labels.csv").touch()
    with pytest.raises(InputError, match=message):
        load({"data": data})


@pytest.mark.parametrize(
    "text",
    [
        "CC(=O)O,1\nCCO,0\n",
        "CO\nCCO\nCC=O\n",
        "a.png,1\nb.png,0\n",
        GRID.set_axis(range(101, 113)).to_csv(header=False),
    ],
    ids=["molecules", "methanol first", "images", "attributes"],
)
def test_a_table_without_a_header_does_not_lose_its_first_row(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match="no header"):
        load({"data": tmp_path / "t.csv"})


def test_the_users_settings_lie_over_a_sets_own_and_settle_to_a_fixed_point():
    dataset, settled = load({"data": "rooms", "factors": "Shape,scale", "nominal": "scale"})
    assert [(factor.name, factor.ordered) for factor in dataset.factors] == [
        ("shape", False),
        ("scale", False),
    ]
    assert settled["targets"] == ["shape", "scale"] and "max_rows" in settled
    again, _ = load(settled)
    assert again.fingerprint == dataset.fingerprint


@pytest.mark.parametrize(
    ("columns", "targets"),
    [
        ({"mol_id": [4, 5, 6], "logp": [0.5, 1, 2], "name": list("abc")}, ["logp"]),
        ({"a": ["1", "", "0"], "b": ["", "", "1"], "name": list("abc")}, ["a", "b"]),
        ({"a": [0.5, 1, 2], "b": [1, 0, 1]}, []),
    ],
)
def test_molecules_need_no_factors_and_get_targets_only_where_those_are_clear(columns, targets):
    dataset, _ = load({}, pd.DataFrame({"SMILES": ["CCO", "CCN", "CCC"], **columns}))
    assert (dataset.kind.name, dataset.factors, names(dataset.targets)) == ("molecule", [], targets)
    if not targets:
        with pytest.raises(InputError, match=r"--targets.*'a', 'b'"):
            require_targets(dataset)


@pytest.mark.parametrize(("task", "count"), [("linear", 1), ("product", 1), ("multi", 4)])
def test_a_synthetic_target_is_standardized_and_made_of_the_terms_it_names(task, count):
    dataset, settled = load({"task": task}, GRID)
    g = dataset.codes / dataset.codes.max(axis=0)
    terms = [g[:, 0], g[:, 1] * g[:, 2]] if task == "product" else list(g.T)
    weights, residuals, *_ = np.linalg.lstsq(np.column_stack([*terms, np.ones(12)]), dataset.labels)
    assert dataset.labels.shape == (12, count) and residuals.max() < 1e-20 and weights[:-1].min() > 0
    np.testing.assert_allclose([dataset.labels.mean(0) + 1, dataset.labels.std(0)], 1)
    np.testing.assert_array_equal(load(settled, GRID)[0].labels, dataset.labels)
    for change in ({"task_seed": 1}, {"task_noise": 0.1}):
        assert not np.allclose(load(settled | change, GRID)[0].labels, dataset.labels)


def test_a_stream_keeps_the_input_column_of_its_first_piece(tmp_path):
    (tmp_path / "t.csv").write_text("structure,n\nCC(=O)O,0\nc1ccccc1,1\nC,2\n")
    pieces = list(stream_source(DataSettings(data=tmp_path / "t.csv"), 2))
    assert [(len(piece.frame), piece.store.modality) for piece in pieces] == [
        (2, "molecule"),
        (1, "molecule"),
    ]


def test_loading_says_which_value_is_positive(caplog):
    with caplog.at_level("INFO", "recombine"):
        load({"targets": "result"}, GRID.assign(result=["inactive", "active"] * 6))
    assert "'active' is positive in result" in caplog.text


CELLS = [
    "",
    "1",
    "0",
    "1.5",
    "1,5",
    "NA",
    "red",
    "Red",
    "<1",
    "yes",
    "1e400",
    "007",
    ".",
    "-",
    "a.png",
    "9" * 400,
]
ROLES = {
    "factors": "a,b",
    "targets": "c",
    "bins": "a=3",
    "order": "b=1,red,0",
    "positive": "c=1",
    "task": "multi",
}


@pytest.mark.parametrize("roles", [[], ["factors", "targets", "bins", "order", "positive"], ["task"]])
def test_good_cells_load_in_those_roles(roles):
    frame = pd.DataFrame({"a": list("123123"), "b": ["1", "red", "0"] * 2, "c": list("101010")})
    assert load({role: ROLES[role] for role in roles}, frame)[0].usable.all()


@settings(max_examples=150)
@given(st.lists(st.tuples(*[st.sampled_from(CELLS)] * 3), min_size=1), st.sets(st.sampled_from(list(ROLES))))
def test_any_cells_in_any_roles_load_or_give_a_clear_error(rows, roles):
    with contextlib.suppress(InputError):
        dataset, _ = load({role: ROLES[role] for role in roles}, pd.DataFrame(rows, columns=list("abc")))
        assert (dataset.codes[dataset.usable] >= 0).all() and not np.isinf(dataset.labels).any()
