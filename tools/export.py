"""`make export`: the committed tables as CSV and LaTeX, and the committed figures as PDFs."""

import csv
import json
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path

from bs4 import BeautifulSoup, Tag
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from ids_core.lab.folders import BUILD, FIGURES, NOTEBOOKS, PROVENANCE, RESULTS, ROOT
from ids_core.lab.tables import Row, escape, to_latex
from tools.folders import replacing_folder

MARKDOWN = MarkdownIt("commonmark").enable("table")
MARKDOWN.use(dollarmath_plugin, allow_space=False, allow_digits=False)
MATH = "\ue000"  # in a cell's text, this private-use character stands on each side of an equation
NUMBER = re.compile(r"[-+]?\d+(,\d{3})*(\.\d+)?(e[-+]?\d+)?")
WORDS_IN_A_NAME = 10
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


def export(root: Path, folder: Path) -> list[tuple[str, str, str]]:
    """Replace `folder` with the tables and figures of the checkout at `root`, and their index.

    Return the index: each one's path without its suffix, its notebook, and what it is about.
    """
    writers = {
        root / path: record.stem
        for record in (root / PROVENANCE).glob("*.json")
        for path in json.loads(record.read_text("utf-8"))["written"]
    }
    index = []
    with replacing_folder(folder) as new:
        for kind in ("tables", "results", "figures"):
            (new / kind).mkdir()

        def add(name: str, notebook: str, about: str, head: list[Row], body: list[Row]) -> None:
            comment = f"% From notebook {notebook[:2]}. {encode(about)}\n"
            (new / f"{name}.tex").write_text(comment + to_latex(head, body, encode), "utf-8")
            index.append((name, notebook, about))

        uses: Counter[str] = Counter()
        for notebook in sorted((root / NOTEBOOKS).glob("[0-9]*.ipynb")):
            for title, head, body in _shown_tables(notebook):
                words = re.findall(r"[a-z0-9]+", title.lower().replace("'", ""))[:WORDS_IN_A_NAME]
                uses[name := "-".join([f"tables/{notebook.stem}", *words])] += 1
                name += f"_{uses[name]}" * (uses[name] > 1)
                _write_csv(_flat(head, body), new / f"{name}.csv")
                add(name, notebook.stem, title, head, body)
        for path in sorted((root / RESULTS).glob("*.csv")):
            shutil.copy(path, new / "results")
            with path.open(encoding="utf-8", newline="") as stream:
                names, *rows = csv.reader(stream)
            about = f"{len(rows):,} rows of {', '.join(names)}"
            body = [list(map(_rounded, row)) for row in rows]
            add(f"results/{path.stem}", writers.get(path, ""), about, [list(names)], body)
        for path in sorted((root / FIGURES).glob("*.pdf")):
            shutil.copy(path, new / "figures")
            index.append((f"figures/{path.stem}", writers.get(path, ""), ""))
        _write_csv([("name", "notebook", "about"), *index], new / "index.csv")
    return index


@cache
def encode(text: str) -> str:
    """ASCII LaTeX that prints this text. An equation from a notebook's Markdown stays one."""
    pieces = text.split(MATH)
    return "".join(f"${piece}$" if i % 2 else _encode_text(piece) for i, piece in enumerate(pieces))


def _encode_text(text: str) -> str:
    commands = {sign: command for sign in set(text) if (command := _command(sign))}
    pieces = re.split(f"([{''.join(commands)}])", text) if commands else [text]
    latex = "".join(commands.get(piece) or escape(piece) for piece in pieces)
    if unknown := [sign for sign in latex if not sign.isascii()]:
        raise ValueError(f"LaTeX has no {unknown[0]!r}. Add it to SIGNS in tools/export.py.")
    return latex


def _command(sign: str) -> str | None:
    if script := SCRIPTS.get(unicodedata.decomposition(sign).partition(" ")[0]):
        return f"{script}{{{escape(unicodedata.normalize('NFKC', sign))}}}"
    return SIGNS.get(sign)


def _shown_tables(notebook: Path) -> Iterator[tuple[str, list[Row], list[Row]]]:
    """Yield the title, headings and rows of each table in a notebook's outputs."""
    section = ""
    for cell in json.loads(notebook.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "markdown":
            section = _last_heading(_parse(MARKDOWN.render("".join(cell["source"])))) or section
        title = ""
        for data in (output.get("data", {}) for output in cell.get("outputs", ())):
            markdown = "".join(data.get("text/markdown", ""))
            page = _parse("".join(data.get("text/html", "")) or MARKDOWN.render(markdown))
            # A title is a heading, or a line of bold text, in an output before the table.
            title = _last_heading(page) or title
            for bold in page.find_all("strong"):
                if bold.parent and bold.parent.name == "p" and bold.parent.text == bold.text:
                    title = _plain(bold.text)
            for table in page.find_all("table"):
                fold = table.find_previous("summary")
                parts = section, title, fold.text if fold else ""
                yield ": ".join(filter(None, parts)), *_read_html(table)


def _parse(html: str) -> BeautifulSoup:
    page = BeautifulSoup(f"<div>{html}</div>", "html.parser")
    for math in page.find_all(class_="math"):
        math.replace_with(MATH + math.text + MATH)
    for line_break in page.find_all("br"):
        line_break.replace_with(" ")
    return page


def _last_heading(page: BeautifulSoup) -> str:
    headings = page.find_all(["h1", "h2", "h3", "h4"])
    return _plain(headings[-1].text) if headings else ""


def _read_html(table: Tag) -> tuple[list[Row], list[Row]]:
    grid: dict[tuple[int, int], str | None] = {}
    rows = table.find_all("tr")
    for i, row in enumerate(rows):
        j = 0
        for cell in row.find_all(["th", "td"]):
            while (i, j) in grid:
                j += 1
            height, width = (int(str(cell.get(name, "1"))) for name in ("rowspan", "colspan"))
            grid |= {
                (i + down, j + right): None for down in range(height) for right in range(width)
            }
            grid[i, j] = " ".join(cell.text.split())
    n_columns, n_head = 1 + max(j for _, j in grid), len(table.select("thead tr"))
    cells = [[grid.get((i, j), "") for j in range(n_columns)] for i in range(len(rows))]
    head, body = cells[:n_head], cells[n_head:]
    # pandas gives the names of the row labels a row of their own, under the columns' headings.
    if len(head) > 1 and not any(head[-1][len(rows[n_head]("th")) if body else -1 :]):
        names, last = head.pop(), head.pop()
        pairs = zip(names, last, strict=True)
        head.append([" / ".join(filter(None, pair)) or pair[1] for pair in pairs])
    return head, body


def _flat(head: list[Row], body: list[Row]) -> list[list[str]]:
    """The rows for a CSV file: one heading, no spans, and numbers that a program can read."""

    def filled(cells: Iterable[str | None]) -> Iterator:
        return accumulate(cells, lambda last, cell: last if cell is None else cell)

    headings = [" / ".join(filter(None, levels)) for levels in zip(*map(filled, head), strict=True)]
    rows = zip(*map(filled, zip(*body, strict=True)), strict=True)
    return [[_plain(cell or "") for cell in row] for row in (headings, *rows)]


def _plain(text: str) -> str:
    if NUMBER.fullmatch(text):
        return text.replace(",", "")
    return "" if text == "–" else text.replace(MATH, "$")


def _rounded(text: str) -> str:
    """A fraction to four significant digits, and any other cell as it is."""
    if not re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?", text):
        return text
    return f"{number:.0f}" if abs(number := float(text)) >= 1000 else f"{number:.4g}"


def _write_csv(rows: Iterable[Sequence[str]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    entries = export(ROOT, BUILD / "export")
    print(f"Wrote {len(entries)} tables and figures, which build/export/index.csv lists.")
