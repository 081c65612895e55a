"""Showing tables and numbers in a notebook, in forms that `make verify` can compare."""

from html import escape

import pandas as pd
from IPython.display import display


def say(text: str) -> None:
    """Show Markdown, so that computed numbers can stand in prose.

    The text is not escaped, so do not pass text from a user's file.
    """
    display({"text/markdown": text, "text/plain": text}, raw=True)


def show(table: pd.DataFrame | pd.Series, digits: int = 2, *, folded: str = "") -> None:
    """Show a whole table, with floats to `digits` places. An unnamed row number is left out.

    With `folded`, the table stays closed under that title until the reader opens it.
    """
    frame = pd.DataFrame(table)
    cells = frame.astype(object).map(lambda value: _format(value, digits))
    index = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    with pd.option_context("display.max_colwidth", None):
        html, plain = cells.to_html(index=index, border=0), cells.to_string(index=index)
    if folded:
        html = f"<details><summary>{escape(folded)}</summary>\n{html}\n</details>"
    display({"text/html": html, "text/plain": plain}, raw=True)


def mean_sd(values: pd.Series, scale: float = 100, digits: int = 2) -> str:
    """The mean ± the standard deviation, in percent unless `scale` says otherwise."""
    mean = _format(float(scale * values.mean()), digits)
    return f"{mean} ± {scale * values.std():.{digits}f}" if values.count() > 1 else mean


def beside(
    ours: pd.DataFrame, paper: pd.DataFrame, by: str, columns: dict[str, str]
) -> pd.DataFrame:
    """Return a table with the paper's percentages above our mean ± sd, for each value of `by`.

    `columns` maps the names in both tables to their headings.
    """
    sources = {
        "paper": paper.set_index(by)[list(columns)],
        "ours": ours.groupby(by)[list(columns)].agg(mean_sd),
    }
    table = pd.concat(sources).swaplevel().rename(columns=columns).rename_axis([None, None])
    return table.loc[list(paper[by])]


def duration(seconds: float) -> str:
    """A time with its unit. `make verify` ignores numbers written like this."""
    if pd.isna(seconds):
        return "–"
    if seconds < 0.1:
        return f"{1000 * seconds:.{2 if seconds < 0.001 else 1 if seconds < 0.01 else 0}f} ms"
    return f"{seconds:,.{2 if seconds < 10 else 1 if seconds < 100 else 0}f} s"


def _format(value: object, digits: int) -> str:
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, float):
        return f"{value:z,.{digits}f}"
    return f"{value:,}" if type(value) is int else str(value)
