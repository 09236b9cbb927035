"""Campaigns on the tables that experimenters keep."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recombine
from recombine import InputError

LIGANDS, BASES, HEAT = {f"L{i}": 5.0 * i for i in range(6)}, {"DBU": 0, "KOH": 12, "CsF": 4}, [40, 60, 80]
SPACE = {"ligand": list(LIGANDS), "base": list(BASES), "heat": HEAT}
KEYS = list(SPACE)


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path, caplog):
    for name, size in {
        "space.SAMPLE": 2000,
        "batch.CLIMBS": 3,
        "batch.SHORTLIST": 100,
        "batch.DRAWS": 256,
    }.items():
        monkeypatch.setattr(f"recombine.planning.campaigns.{name}", size)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *arguments, **options: None)
    monkeypatch.chdir(tmp_path)
    caplog.set_level("INFO", "recombine")


def run(rows):
    return rows["ligand"].map(LIGANDS) + rows["base"].map(BASES) + rows["heat"].astype(float) / 4


def grid():
    table = pd.DataFrame(itertools.product(*SPACE.values()), columns=KEYS)
    return table.assign(**{"yield": run(table)})


def some(table, count):
    return table.sample(count, random_state=0)


def lines(table, names=KEYS):
    return set(map(tuple, table[list(names)].to_numpy().tolist()))


def plan(data=None, budget=6, goal="max", **options):
    return recombine.plan(data, goal=goal, budget=budget, **options)


def test_three_rounds_from_an_empty_spreadsheet_find_the_best(run_command):
    Path("log.csv").write_text("date,ligand,base,heat,yield\n")
    Path("space.toml").write_text(
        f"ligand = {list(LIGANDS)}\nbase = {list(BASES)}\nheat = {{min=40, max=80}}\n"
    )
    files = ["log.csv"]
    for number in (1, 2, 3):
        command = ["plan", *files, "--space", "space.toml", "--goal", "max", "--budget", 6]
        out = f"round-{number}.csv"
        assert run_command(*command, "--out", out)[0] == 0
        made = pd.read_csv(out)
        assert list(made)[:5] == ["date", *KEYS, "yield"] and made["yield"].isna().all()
        assert (made["round"] == number).all()
        made.assign(**{"yield": run(made)}).to_csv(out, index=False)
        files.append(out)
    assert max(pd.read_csv(each)["yield"].max() for each in files[1:]) == grid()["yield"].max()
    page = Path("round-3.html").read_text()
    assert "12 experiments so far" in page and "The best so far" in page and "90% interval" in page


def test_a_second_plan_keeps_what_was_typed_into_the_first():
    some(grid(), 12).to_csv("log.csv", index=False)
    plan("log.csv", out="plan.csv").assign(**{"yield": 50}).to_csv("plan.csv", index=False)
    typed = Path("plan.csv").read_bytes()
    with pytest.raises(InputError, match="has been edited"):
        plan("log.csv", out="plan.csv")
    with pytest.raises(InputError, match="own input"):
        plan(["log.csv", "plan.csv"], out="plan.csv", overwrite=True)
    assert Path("plan.csv").read_bytes() == typed


def test_a_first_batch_is_balanced():
    made = plan(space=SPACE | {"time": {"min": 0, "max": 60}}, targets="yield", budget=18)
    assert [set(made[name].value_counts()) for name in KEYS] == [{3}, {6}, {6}]
    assert len(lines(made, ["ligand", "base"])) >= 15 and (made["time"] // 10).nunique() >= 6


@pytest.mark.parametrize("count", [2, 12])
def test_a_few_experiments_give_a_plan_and_two_give_no_prediction(count):
    made = plan(known := some(grid(), count), space=SPACE)
    assert len(lines(made) - lines(known)) == 6 and ("pred_yield" in made) == (count == 12)
    if count == 12:
        assert run(made).mean() > grid()["yield"].quantile(0.75)
        assert run(made).between(made["low_yield"], made["high_yield"]).sum() >= 5


@pytest.mark.parametrize("pasted", [slice(None), [*KEYS, "yield"]])
def test_rows_that_are_planned_are_pending(pasted, caplog):
    first = plan(known := some(grid(), 20))
    second = plan(pd.concat([known, first.loc[:, pasted]]))
    assert len(lines(second) - lines(first) - lines(known)) == 6 and "pending" in caplog.text


@pytest.mark.parametrize("space", [None, SPACE])
def test_a_few_failed_rows_are_not_the_only_candidates(space):
    known = some(grid(), 20)
    known.iloc[[3, 9], -1] = np.nan
    assert len(lines(plan(known, space=space)) - lines(known.dropna())) == 6


def test_the_last_rows_of_a_list_are_the_only_candidates():
    listed = grid().query("not (ligand == 'L5' and base == 'KOH')").copy()
    listed.iloc[[3, 9], -1] = np.nan
    assert lines(plan(listed)) == lines(listed.iloc[[3, 9]])


def test_what_was_measured_beside_the_goal_is_not_planned(caplog):
    known = some(grid(), 20)
    known.insert(3, "sd", np.random.default_rng(0).random(20))
    assert plan(known.assign(look=["dark", "clear"] * 10))["sd"].isna().all()
    assert "'look' stands after the result" in caplog.text
    known.insert(3, "area", known["yield"] * 91 + known["sd"])
    with pytest.raises(InputError, match="'area' all but gives away"):
        plan(known)
    assert plan(known, inputs=KEYS)["area"].isna().all()


def test_an_input_is_not_mistaken_for_the_plans_own_column():
    with pytest.raises(InputError, match="'rows' of its own"):
        plan(some(grid(), 20).rename(columns={"heat": "rows"}))


def test_every_blend_sums_as_the_rows_do_unless_that_is_lifted():
    parts = np.random.default_rng(0).multinomial(20, [0.4, 0.3, 0.2, 0.1], 25) * 5
    table = pd.DataFrame(parts, columns=(names := ["resin (%)", "glass", "chalk", "oil"]))
    table = table.assign(cure=[20, 30, 40, 50, 60] * 5, strength=parts @ [0.3, 0.5, 0.1, 0.05])
    made = plan(table, targets="strength", constraint="resin (%) >= 2 * oil + 10")
    assert (made[names].sum(axis=1) == 100).all() and not (made[names] % 5).any(axis=None)
    assert (made["resin (%)"] >= 2 * made["oil"] + 10).all() and (made[names].max() <= parts.max(0)).all()
    assert plan(table, targets="strength", lift="sum")[names].sum(axis=1).max() > 100
    assert (plan(table, targets="strength", lift="steps", constraint="glass <= 33")[names] % 5).any(axis=None)


def test_blends_that_were_rounded_have_their_total_too():
    parts = np.random.default_rng(0).dirichlet([1, 1, 1], 15).round(2)
    made = plan(pd.DataFrame(parts, columns=list("abc")).assign(y=parts @ [1.1, 2.3, 3.7]), targets="y")
    assert np.ptp(parts.sum(1)) > 0.005 and made[list("abc")].sum(axis=1).tolist() == pytest.approx([1] * 6)


@pytest.mark.parametrize(("none", "nothing"), [("", np.nan), ("none", 0)])
def test_an_amount_stands_only_with_its_additive(none, nothing):
    additives = pd.DataFrame(
        [(none, nothing), *itertools.product(["KI", "LiCl"], [0.5, 2])], columns=["salt", "mol"]
    )
    table = grid().query("heat == 40").merge(additives, how="cross")
    made = plan(known := some(table, 40), budget=60)
    assert lines(made.fillna(-1), names := [*KEYS, "salt", "mol"]) == lines(
        table.drop(known.index).fillna(-1), names
    )
    assert len(plan(known, budget=60, lift="amounts")) == 60


def test_a_pair_is_one_experiment_in_either_order_and_has_no_member_twice():
    effects = dict(zip("PQRSTUV", np.linspace(0.1, 3.1, 7), strict=True))
    pairs = [pair[:: (-1) ** i] for i, pair in enumerate(itertools.combinations(effects, 2))]
    table = pd.DataFrame([(f"drug {a}", f"drug {b}", effects[a] + effects[b]) for a, b in pairs])
    table.columns = ["drug_a", "drug_b", "kill"]
    known, names = some(table, 16), ["drug_a", "drug_b"]

    def sets(rows):
        return sorted(map(sorted, rows[names].to_numpy().tolist()))

    assert sets(plan(known, targets="kill", budget=9)) == sets(table.drop(known.index))
    assert sets(plan(known, targets="kill", budget=1, lift="twice")) == [["drug V", "drug V"]]
    assert len(plan(known, targets="kill", budget=9, unordered="none")) == 9
    dosed = known.assign(dose_a=[1, 1, 5, 5] * 4, dose_b=[1, 5, 5, 1] * 4)
    made = pd.concat([dosed, plan(dosed, targets="kill", budget=99)])
    places = zip(made["drug_a"], made["dose_a"], made["drug_b"], made["dose_b"], strict=True)
    assert len({frozenset([each[:2], each[2:]]) for each in places}) == len(made) == 21 * 4
    made = plan(
        known,
        targets="kill",
        budget=9,
        exclude=pd.DataFrame({"drug_b": [gone := sets(table.drop(known.index))[0][0]]}),
    )
    assert sets(made) == [pair for pair in sets(table.drop(known.index)) if gone not in pair]


def test_many_columns_with_the_same_levels_are_no_set():
    made = plan(space={f"x{i}": ["low", "mid", "high"] for i in range(4)}, targets="y", budget=81)
    assert len(made) == 81


def test_a_yes_or_no_is_sought_by_its_probability():
    table = (
        grid().assign(worked=lambda rows: np.where(rows["base"] == "KOH", "yes", "no")).drop(columns="yield")
    )
    made = plan(some(table, 20), targets="worked")
    assert (
        set(made["base"]) == {"KOH"}
        and made["pred_worked"].between(0.8, 1).all()
        and "low_worked" not in made
    )


def test_a_variant_of_four_letters_is_a_site_a_letter():
    letters = np.random.default_rng(0).choice(list("ADGLWKSF"), (120, 4))
    table = pd.DataFrame(
        {"variant": list(map("".join, letters)), "fitness": (letters == list("WAGK")).sum(1) + 0.1}
    )
    made = plan(table)
    assert made["variant"][0] == "WAGK" and not made["variant"].isin(table["variant"]).any()


@pytest.mark.parametrize("form", ["mutations", "sequence", "columns"])
def test_a_pick_has_no_more_mutations_than_a_row_unless_asked(form):
    rng, wild = np.random.default_rng(0), np.array(list("MKTLLVSGEDNQ"))
    letters = np.tile(wild, (60, 1))
    for row in letters:
        sites = rng.choice(len(wild), rng.integers(1, 4), replace=False)
        row[sites] = rng.choice(list("AW"), len(sites))
    table = {
        "mutations": {
            "mutant": [
                ":".join(f"{wild[i]}{i + 1}{row[i]}" for i in np.flatnonzero(row != wild)) for row in letters
            ]
        },
        "sequence": {"v": list(map("".join, letters))},
        "columns": {f"site{i}": column for i, column in enumerate(letters.T)},
    }[form]
    table = pd.DataFrame(table).assign(fitness=(letters != wild) @ np.linspace(1, 2, len(wild)))

    def changes(**options):
        cells = plan(table, budget=20, **options)[table.columns[:-1]].agg("".join, axis=1)
        assert not cells.isin(table.iloc[:, :-1].agg("".join, axis=1)).any() and cells.is_unique
        if form == "mutations":
            return [len({each[1:-1] for each in cell.split(":")}) for cell in cells]
        return [(np.array(list(cell)) != wild).sum() for cell in cells]

    assert max(changes()) == 3 and set(changes(constraint="mutations = 5")) == {5}


def test_picks_come_from_the_listed_rows():
    table = (
        grid()
        .query("not (ligand == 'L5' and base == 'KOH')")
        .reset_index(drop=True)
        .astype({"yield": object})
    )
    table = table.assign(entry=table.index + 1, priority=0, cone=table["ligand"].map(LIGANDS) + 120.5)
    table.loc[table.index % 4 != 0, "yield"] = "PENDING"
    table.to_csv("scope.csv", index=False)
    made, names = plan("scope.csv", budget=10).astype({"entry": int}), [*KEYS, "entry", "cone"]
    assert len(lines(made, names) & lines(table[table["yield"] == "PENDING"], names)) == 10
    made = plan(table[table.index % 4 == 0], candidates=table[KEYS][:12], budget=12)
    assert lines(made) == lines(table[:12][table.index[:12] % 4 != 0])


def test_continuous_conditions_really_vary():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"NAME": range(40), "minutes": rng.uniform(1, 9, 40), "celsius": rng.uniform(20, 90, 40)}
    )
    table["rate"] = 50 - (table["minutes"] - 6) ** 2 - ((table["celsius"] - 60) / 10) ** 2
    header, rows = table.assign(haze=rng.random(40)).round(2).to_csv(index=False).split("\n", 1)
    Path("flow.csv").write_text(f"{header}\nTYPE,DATA,DATA,DATA,DATA\n{rows}")
    made = plan("flow.csv", targets="rate")
    assert (
        made["haze"].isna().all() and abs(made["minutes"][0] - 6) < 0.7 and abs(made["celsius"][0] - 60) < 7
    )
    assert made["minutes"].nunique() > 2 and made["celsius"].nunique() == len(made)


@pytest.mark.parametrize(("left", "words"), [(2, "Little is left"), (0, "Nothing is left")])
def test_a_grid_that_is_done_gets_no_replicates(left, words):
    made = plan(grid()[left:], out="plan.csv")
    assert lines(made) == lines(grid()[:left]) and made["rows"].sum() == left
    assert words in Path("plan.html").read_text()


def test_a_level_that_was_never_tried_is_chosen_by_its_description_or_structure():
    sizes = {f"L{i}": i for i in range(6)} | {"new small": -0.5, "new large": 5.5}
    pd.DataFrame({"name": sizes.keys(), "size": sizes.values()}).to_csv("sizes.csv", index=False)
    assert plan(grid(), budget=1, describe={"ligand": "sizes.csv"})["ligand"][0] == "new large"
    amines = {"N" + "C" * length: length + 0.5 for length in range(1, 12)}
    table = pd.DataFrame({"smiles": amines.keys(), "y": amines.values()})
    assert (
        plan(table[1:-1], budget=1, targets="y", candidates=table[["smiles"]])["smiles"][0] == "N" + "C" * 11
    )


def test_a_value_is_reached():
    table = pd.DataFrame({"acid": np.linspace(0, 10, 9), "pH": np.linspace(11, 3, 9) + 0.01})
    made = plan(table, goal="ph=7.4", budget=1, space={"acid": {"min": 0, "max": 10}})
    assert made["acid"][0] == pytest.approx(4.51, abs=0.15)


def test_a_known_cost_is_computed_and_the_picks_widen_the_front():
    table = grid().assign(cost=lambda rows: rows["ligand"].map(LIGANDS) ** 2 / 10 + rows["heat"] / 20)
    pd.DataFrame({"ligand": LIGANDS.keys(), "price": np.square([*LIGANDS.values()]) / 10}).to_csv(
        "prices.csv", index=False
    )
    known, goal = some(table, 20), "yield=max,cost=min"
    formula = {"space": {"cost": "price + heat / 20"}, "describe": {"ligand": "prices.csv"}}
    for made in (
        plan(known, goal=goal, candidates=table.drop(columns="yield"), out="plan.csv"),
        plan(table.assign(**{"yield": known["yield"]}), goal=goal),
        plan(known.drop(columns="cost"), goal=goal, **formula),
    ):
        assert made["cost"].astype(float).tolist() == pytest.approx(made[KEYS].merge(table)["cost"].tolist())
        assert (
            "pred_cost" not in made and (made["base"] == "KOH").sum() >= 5 and made["ligand"].nunique() >= 3
        )
    assert "99% likely to widen the front" in made["reason"][0]
    assert "The front" in Path("plan.html").read_text() and "pred_cost" in plan(known, goal=goal)


def test_the_users_text_stays_text_on_the_page():
    plan(some(grid(), 12).replace({"KOH": "<b>=1</b>"}), out="plan.csv")
    assert "&lt;b&gt;=1" in (page := Path("plan.html").read_text()) and "<b>=1" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraint": ["heat >= 70", "heat >= 0", "heat < 80"]}, r"together: 'heat >= 70'; 'heat < 80'\.$"),
        ({"constraint": "open('ran', 'w') <= 1"}, "is not linear"),
        ({"constraint": "heat * heat <= 1"}, "is not linear"),
        ({"constraint": "heat / 0 <= 1"}, "divides by zero"),
        ({"constraint": "heat"}, "needs one of <="),
        ({"constraint": "haet <= 60"}, "Did you mean 'heat'"),
        ({"constraint": "yield >= 60"}, "no number that a plan sets"),
        ({"space": {"heat": {"min": 9, "max": 1}}}, "at most its max"),
        ({"space": {"solvent": ["THF"]}}, "The data has no column 'solvent'"),
        ({"space": {"heat": ["rt", 40]}}, "'heat' mix numbers and words"),
        ({"goal": "yield=most"}, "Cannot read the goal"),
        ({"goal": "yeild=max"}, "Did you mean 'yield'"),
        ({"lift": "sums"}, "Did you mean 'sum'"),
        ({"budget": 5000}, "at most 1,536"),
        ({"goal": "cover", "constraint": "heat <= 60"}, "for a campaign"),
    ],
)
def test_bad_input_gets_one_message(options, message):
    with pytest.raises(InputError, match=message):
        plan(some(grid(), 20), out="plan.csv", **options)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("entry", [{"constraint": "a + b <= 5"}, {"Constraints": ["a + b <= 5"]}])
def test_a_constraint_in_the_space_holds_and_is_no_column(entry, caplog):
    space = {"a": {"min": 0, "max": 10}, "b": {"min": 0, "max": 10}} | entry
    with caplog.at_level("INFO", "recombine"):
        plan = recombine.plan(space=space, goal="max", targets="y", budget=12, constraint="a >= 1")
    assert (plan["a"] + plan["b"]).max() <= 5 and plan["a"].min() >= 1
    assert not plan.columns.str.casefold().str.startswith("constraint").any()
    assert "Every pick meets a + b <= 5." in caplog.text
