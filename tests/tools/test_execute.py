import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from ids_core.lab.jobs import run_grid
from tools.execute import tidy


@pytest.mark.parametrize("warning", ["", "UserWarning: the solver did not converge"])
def test_tidying_drops_a_progress_bar_and_keeps_a_warning(capsys, warning):
    run_grid(lambda x: {"square": x * x}, {"x": range(3)})
    bar = capsys.readouterr().err
    assert "3/3" in bar.split("\r")[-1]  # what JupyterLab is left showing

    outputs = [new_output("stream", name="stderr", text=text) for text in (bar, warning, bar)]
    (cell,) = tidy(new_notebook(cells=[new_code_cell(outputs=outputs)])).cells
    assert [output.text for output in cell.outputs] == ([warning] if warning else [])
