import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from IPython.core.inputtransformer2 import TransformerManager
from papermill.translators import translate_parameters

from ids_core.lab.experiment import read_parameters

DEFAULTS = 'size = "full"\nseeds = 5\nrate = 0.1\nsizes = [1, 2]\nquick = False\npath = None'


def inject(text):
    return read_parameters([DEFAULTS, f"# Parameters\n{text}\n", "run = Experiment('x', size)"])


def test_overrides_join_the_defaults():
    assert inject('rate = 1\npath = "a b"') == {
        "size": "full",
        "seeds": 5,
        "rate": 1,
        "sizes": [1, 2],
        "quick": False,
        "path": "a b",
    }


@given(st.text())
@example('it\'s "{a}" \\"\n%ls\n!ls\\')
def test_any_text_survives_papermill_and_ipython(text):
    cell = translate_parameters("python3", "python", {"path": text})
    assert read_parameters([DEFAULTS, TransformerManager().transform_cell(cell)])["path"] == text


def test_defaults_may_have_papermills_heading():
    cells = [f"# Parameters\n{DEFAULTS}", "# Parameters\nseeds = 2"]
    assert [read_parameters(cells[:n])["seeds"] for n in (1, 2)] == [5, 2]


def test_a_mistyped_name_is_refused_with_a_guess():
    with pytest.raises(ValueError, match=r"no parameter 'seed'\. Did you mean 'seeds'"):
        inject("seed = 3")


@pytest.mark.parametrize(
    "text", ['quick = "false"', 'sizes = "[1, 2]"', "seeds = 2.5", "seeds = True"]
)
def test_a_value_that_papermill_misread_is_refused(text):
    with pytest.raises(ValueError, match="should be like"):
        inject(text)
