import pytest

from ids_core.lab.parameters import read_parameters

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


def test_a_mistyped_name_is_refused_with_a_guess():
    with pytest.raises(ValueError, match=r"no parameter 'seed'\. Did you mean 'seeds'"):
        inject("seed = 3")


@pytest.mark.parametrize(
    "text", ['quick = "false"', 'sizes = "[1, 2]"', "seeds = 2.5", "seeds = True"]
)
def test_a_value_that_papermill_misread_is_refused(text):
    with pytest.raises(ValueError, match="should be like"):
        inject(text)
