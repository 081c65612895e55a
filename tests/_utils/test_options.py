import pytest

from ids_core._utils.options import as_flags, option


@pytest.mark.parametrize(
    ("given", "in_python", "as_flag"),
    [
        (("names",), "`names`", "--names"),
        (("skiprows", 0), "`skiprows=0`", "--skiprows 0"),
        (("assume_normal", True), "`assume_normal=True`", "--assume-normal"),
        (("timezone", "-05:00"), "`timezone='-05:00'`", "--timezone=-05:00"),
        (("symbolic", ["Dst Port"]), "`symbolic=['Dst Port']`", "--symbolic 'Dst Port'"),
    ],
)
def test_an_option_is_spelled_as_the_user_would_type_it(given, in_python, as_flag):
    assert option(*given) == in_python
    assert as_flags(f"Pass {in_python}.", [given[0]]) == f"Pass {as_flag}."


@pytest.mark.parametrize("text", ["Start `aggregate`.", "`sep=(` is no number.", "`sep=x`"])
def test_other_text_in_backticks_stays(text):
    assert as_flags(text, ["sep"]) == text
