import inspect
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import recombine

NOTEBOOK = Path(__file__).parents[2] / "examples/from_a_dataframe.ipynb"
PUBLIC = [
    getattr(module, name)
    for module in (recombine, recombine.analysis, recombine.data, recombine.models)
    for name in module.__all__
    if name != "InputError"
]


@pytest.mark.system
def test_the_notebook_goes_from_a_frame_to_predictions(tmp_path):
    notebook = nbformat.read(NOTEBOOK, 4)
    unrendered = "import matplotlib.figure\nmatplotlib.figure.Figure.savefig = lambda *_, **__: None"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(unrendered))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output["data"]["text/html"]
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if "data" in output
    ]
    _, split, study, run, predictions = shown
    assert "Hard in colour" in split and "on unseen combinations" in study
    assert "exact_match" in run and "pred_colour" in predictions


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__name__)
def test_a_public_name_documents_its_arguments_and_shows_a_call(thing):
    text = inspect.getdoc(thing)
    assert [name for name in inspect.signature(thing).parameters if f"{name}:" not in text] == []
    assert "Example:" in text and (inspect.isclass(thing) or "Returns:" in text)
