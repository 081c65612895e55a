"""Showing tables and numbers in forms that `make verify` can compare; writing CSV and LaTeX."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

import pandas as pd
from IPython.display import display
from pylatexenc.latexencode import unicode_to_latex

from ids_core._utils.checks import escape_controls

SIMULATED_COLUMN = "simulated_traffic"
MARKUP = r"[\\`*\[\]<>&$~|:@]|(?<![^\W_])_|_(?![^\W_])"  # an underscore within a word is not
FORMULA = re.compile(r"^(?=\s*[=+\-@])")  # a spreadsheet would run text that starts like this
Row = list[str | None]  # None is a place that the cell to its left or above spans
PACKAGES = "amsmath,amssymb,array,booktabs,longtable"
ROWS_ON_A_PAGE = 40  # a longer table is a longtable, which breaks across pages
SENTENCE, LINE = 40, 80  # in characters: a cell that must wrap, and a line of a paper
NUMERIC = re.compile(r"[-+−<>≈≤≥ \[]*\d|–?$")
# What LaTeX's default font would print as another sign, or join to the next.
SIGNS = {
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "−": r"\ensuremath{-}",
}


def say(text: str) -> None:
    """Show Markdown, so that computed numbers can stand in prose.

    The text is not escaped, so pass text from a user's file through `literal`.
    """
    display({"text/markdown": text, "text/plain": text}, raw=True)


def literal(text: str, *, plot: bool = False) -> str:
    """Escape a user's text, so that `say`, or with `plot` a label, shows it as it is."""
    if plot:
        return text.replace("$", r"\$")
    return re.sub(MARKUP, lambda sign: f"&#{ord(sign[0])};", text)


def show(table: pd.DataFrame | pd.Series, digits: int = 2, *, folded: str = "") -> None:
    """Show a whole table, with floats to `digits` places. An unnamed row number is left out.

    With `folded`, the table stays closed under that title until the reader opens it.
    """
    frame = pd.DataFrame(table)
    cells = frame.astype(object).map(lambda value: _format(value, digits))
    index = _has_labels(frame)
    with pd.option_context("display.max_colwidth", None):
        page, plain = cells.to_html(index=index, border=0), cells.to_string(index=index)
    if folded:
        page = f"<details><summary>{html.escape(folded)}</summary>\n{page}\n</details>"
    display({"text/html": page, "text/plain": plain}, raw=True)


def write_result(table: pd.DataFrame, path: Path, *, simulated: bool) -> None:
    """Write the columns, and the index if it is named, to eight significant digits."""
    flat = table.reset_index() if any(table.index.names) else table
    flat = flat.assign(**{SIMULATED_COLUMN: True}) if simulated else flat
    flat.to_csv(path, index=False, float_format="%.8g", lineterminator="\n")


def read_result(path: Path) -> tuple[pd.DataFrame, bool]:
    """Return the table, and whether it comes from simulated traffic."""
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    return table.drop(columns=SIMULATED_COLUMN, errors="ignore"), SIMULATED_COLUMN in table


def as_rows(table: pd.DataFrame, digits: int) -> tuple[list[list], list[list]]:
    """Return the headings and the cells that `show` shows. A heading spans the Nones after it."""
    flat = table.reset_index(drop=not _has_labels(table))
    columns = [(), *flat.columns.to_frame().itertuples(index=False)]
    head = [
        [None if new[:n] == old[:n] else str(new[n - 1]) for old, new in pairwise(columns)]
        for n in range(1, flat.columns.nlevels + 1)
    ]
    return head, flat.astype(object).map(lambda cell: _format(cell, digits)).to_numpy().tolist()


def without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table with one row of headings, and an apostrophe before text like a formula."""
    flat = table.reset_index(drop=not _has_labels(table))
    levels = flat.columns.to_frame().astype(str).to_numpy()
    headings = [FORMULA.sub("'", " / ".join(filter(None, names))) for names in levels]
    return flat.set_axis(headings, axis=1).map(
        lambda cell: FORMULA.sub("'", cell) if isinstance(cell, str) else cell
    )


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


def _has_labels(table: pd.DataFrame) -> bool:
    return any(table.index.names) or not pd.api.types.is_integer_dtype(table.index)


def _format(value: object, digits: int) -> str:
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, float):
        return f"{value:z,.{digits}f}"
    return f"{value:,}" if type(value) is int else str(value)


def escape(text: str) -> str:
    """LaTeX that prints this text. A letter that has no command, such as 中, is left as it is."""
    text = unicodedata.normalize("NFC", escape_controls(re.sub(r"\s+", " ", text)))
    text = re.sub(r"(?<![\w%)\]-])-(?=\d)", "−", text)  # a minus sign, not a hyphen
    return re.sub(r"-(?=-)", "-{}", "".join(map(_command, text)))


@cache
def _command(sign: str) -> str:
    return SIGNS.get(sign) or unicode_to_latex(sign, unknown_char_warning=False)


def to_latex(head: list[Row], body: list[Row], encode: Callable[[str], str] = escape) -> str:
    """A booktabs tabular or a longtable, for \\input. Columns of sentences wrap."""
    cells = [[row[j] or "" for row in body] for j in range(len(head[0]))]
    columns = ["lr"[all(map(NUMERIC.match, column))] for column in cells]
    lengths = [max(map(len, column), default=0) for column in cells]
    wrapped = [j for j, length in enumerate(lengths) if length > SENTENCE]
    left = 1 - sum(3 + length * (length <= SENTENCE) for length in lengths) / LINE
    for j in wrapped:  # they share what the other columns leave
        width = max(left / len(wrapped), 0.16)
        columns[j] = rf">{{\raggedright\arraybackslash}}p{{{width:.2f}\linewidth}}"
    environment = "longtable" if len(body) * (4 if wrapped else 1) > ROWS_ON_A_PAGE else "tabular"
    lines = [
        rf"% It needs \usepackage{{{PACKAGES}}}",
        rf"\begin{{{environment}}}{{{''.join(columns)}}}",
        r"\toprule",
        *(line for row in head for line in _heading(row, encode)),
        r"\midrule",
        *([r"\endhead"] if environment == "longtable" else []),
        *(_row([encode(cell or "") for cell in row]) for row in body),
        r"\bottomrule",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _heading(row: Row, encode: Callable[[str], str]) -> Iterator[str]:
    """Yield a row of headings, and then a rule under each that spans several columns."""
    starts = [j for j, cell in enumerate(row) if cell is not None]
    cells, rules = [], []
    for start, end in zip(starts, [*starts[1:], len(row)], strict=True):
        text = encode(row[start] or "")
        cells.append(rf"\multicolumn{{{end - start}}}{{c}}{{{text}}}" if end > start + 1 else text)
        if text and end > start + 1:
            rules.append(rf"\cmidrule(lr){{{start + 1}-{end}}}")
    yield _row(cells)
    yield from rules


def _row(cells: list[str]) -> str:
    # The command before a row would take a leading [ or * as its own argument.
    guard = "{}" if cells[0].startswith(("[", "*")) else ""
    return guard + " & ".join(cells) + r" \\"
