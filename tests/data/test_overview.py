import json

import pandas as pd
import pytest

import recombine
from recombine.cli import main


def test_every_set_is_listed_and_described_without_its_data():
    sets = recombine.data.list().set_index("name")
    assert sets.loc[["sprites", "molhiv", "clevr"], "state"].tolist() == [
        "built in",
        "to fetch",
        "needs --from",
    ]
    for name in sets.index[sets["state"] != "built in"]:
        shown = str(recombine.data.show(name))
        assert sets.loc[name, "citation"] in shown and f"recombine data fetch {name}" in shown
    assert recombine.data.show("Shapes3D").thresholds[1] == {
        "floor": 7,
        "wall": 7,
        "object": 7,
        "scale": 6,
        "shape": 3,
    }


def test_show_says_which_value_is_positive_and_how_levels_are_ordered():
    table = pd.DataFrame({"size": ["L", "S", "S", "L"], "ok": ["yes", "no", "no", ""]})
    overview = recombine.data.show(table, factors="size", targets="ok", order="size=S,L")
    assert overview.factors == {"size": "2 ordered levels: S, L"}
    assert overview.targets == {"ok": "yes/no; positive is 'yes' (33.3%); 1 blank"}


@pytest.mark.parametrize(
    ("arguments", "code", "expected"),
    [
        (["list"], 0, "Burgess, Kim 2018"),
        (["show", "rooms", "--factors", "shape,scale"], 0, "32 of 32 occur"),
        (["fetch", "clevr"], 2, "--from FILE"),
        (["fetch", "dsprite"], 2, "Did you mean 'dsprites'"),
        (["fetch", "dsprites", "--from", "absent.npz"], 2, "no file or folder absent.npz"),
    ],
)
def test_the_commands_print_their_result_or_one_error(capsys, arguments, code, expected):
    with pytest.raises(SystemExit) as stop:
        main(["data", *arguments])
    printed = capsys.readouterr()
    assert stop.value.code == code and expected in (printed.err if code else printed.out)


def test_show_prints_json(capsys):
    with pytest.raises(SystemExit):
        main(["data", "show", "dsprites", "--json"])
    assert json.loads(capsys.readouterr().out)["rows"] == 737_280


def test_show_tells_when_the_images_are_not_where_the_table_says(tmp_path):
    (tmp_path / "t.csv").write_text("file,kind\na.png,x\nb.png,y\n")
    assert "a.png: no such file" in recombine.data.show(tmp_path / "t.csv", factors="kind").facts["inputs"]
