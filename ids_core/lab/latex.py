"""Writing a table as LaTeX, in the style of booktabs."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from pylatexenc.latexencode import unicode_to_latex

from ids_core._utils.checks import escape_controls

Row = list[str | None]  # None is a place that the cell to its left or above spans
PACKAGES = "amsmath,amssymb,array,booktabs,longtable"
ROWS_ON_A_PAGE = 40  # a longer table is a longtable, which breaks across pages
NUMERIC = re.compile(r"[-+−<>≈≤≥ \[]*\d|–?$")
# What LaTeX's default font would print as another sign, or join to the next.
SIGNS = {
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "−": r"\ensuremath{-}",
}


@cache
def escape(text: str) -> str:
    """LaTeX that prints this text. A letter that has no command, such as 中, is left as it is."""
    text = unicodedata.normalize("NFC", escape_controls(re.sub(r"\s+", " ", text)))
    text = re.sub(r"(?<![\w%)\]-])-(?=\d)", "−", text)  # a minus sign, not a hyphen
    signs = (SIGNS.get(c) or unicode_to_latex(c, unknown_char_warning=False) for c in text)
    return re.sub(r"-(?=-)", "-{}", "".join(signs))


def to_latex(
    head: list[Row],
    body: list[Row],
    encode: Callable[[str], str] = escape,
    wrapped: Mapping[int, str] | None = None,
    n_lines: int = 0,
) -> str:
    """A tabular or a longtable, for \\input. `wrapped` gives the type of each column that wraps."""
    columns = [
        (wrapped or {}).get(j, "lr"[all(NUMERIC.match(row[j] or "") for row in body)])
        for j in range(len(head[0]))
    ]
    environment = "longtable" if (n_lines or len(body)) > ROWS_ON_A_PAGE else "tabular"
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
