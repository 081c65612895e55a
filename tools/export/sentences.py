"""What the committed tables need of LaTeX beyond plain text: equations, signs and wrapping."""

import re
import unicodedata
from functools import cache

from ids_core.lab.tables import Row, escape
from tools.export.tables import MATH_END, MATH_START

LINE = 80  # about the characters in a line of a paper
SENTENCE = 40  # a table with longer cells wraps its columns of text
# The signs that pylatexenc lacks.
SIGNS = {
    "‖": r"\ensuremath{\|}",
    "★": r"\ensuremath{\bigstar}",
    "●": r"\ensuremath{\bullet}",
    "▲": r"\ensuremath{\blacktriangle}",
    "▼": r"\ensuremath{\blacktriangledown}",
    "✓": r"\ensuremath{\checkmark}",
    "✗": r"\ensuremath{\times}",
}
SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


@cache
def encode(text: str) -> str:
    """ASCII LaTeX that prints this text. An equation from a notebook's Markdown stays one."""
    pieces = re.split(f"[{MATH_START}{MATH_END}]", text)
    return "".join(f"${piece}$" if i % 2 else _encode_text(piece) for i, piece in enumerate(pieces))


def wrapping(body: list[Row]) -> tuple[dict[int, str], int]:
    """The LaTeX type of each column that wraps, and about how many lines the rows then take."""
    widths = _wrapped_widths(body)
    n_lines = sum(
        1 + max((len(row[j] or "") // width for j, width in widths.items()), default=0)
        for row in body
    )
    ragged = r">{\raggedright\arraybackslash}"
    return {j: rf"{ragged}p{{{n / LINE:.2f}\linewidth}}" for j, n in widths.items()}, n_lines


def _wrapped_widths(body: list[Row]) -> dict[int, int]:
    """The width in characters of each column that wraps. They share what the others leave."""
    lengths = [max(len(cell or "") for cell in cells) for cells in zip(*body, strict=True)]
    if max(lengths, default=0) <= SENTENCE:
        return {}
    shares = {j: length**0.5 for j, length in enumerate(lengths) if length > SENTENCE / 2}
    left = LINE - sum(3 + length * (j not in shares) for j, length in enumerate(lengths))
    return {j: max(int(left * share / sum(shares.values())), 13) for j, share in shares.items()}


def _encode_text(text: str) -> str:
    commands = {sign: command for sign in set(text) if (command := _command(sign))}
    pieces = re.split(f"([{''.join(commands)}])", text) if commands else [text]
    latex = "".join(commands.get(piece) or escape(piece) for piece in pieces)
    if unknown := [sign for sign in latex if not sign.isascii()]:
        raise ValueError(f"LaTeX has no {unknown[0]!r}. Add it to tools/export/sentences.py.")
    return latex


def _command(sign: str) -> str | None:
    if script := SCRIPTS.get(unicodedata.decomposition(sign).partition(" ")[0]):
        return f"{script}{{{escape(unicodedata.normalize('NFKC', sign))}}}"
    return SIGNS.get(sign)
