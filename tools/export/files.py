"""Which files the export has, and their names."""

import csv
import json
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ids_core.lab.folders import FIGURES, NOTEBOOKS, PROVENANCE, RESULTS
from ids_core.lab.tables import to_latex
from tools.export.sentences import encode, wrapping
from tools.export.tables import Table, read_result, shown_tables
from tools.folders import replacing_folder

WORDS_IN_A_NAME = 10


class Entry(NamedTuple):
    """A line of the index. `name` is a path in the export, without its suffix."""

    name: str
    notebook: str
    about: str


def export(root: Path, folder: Path) -> list[Entry]:
    """Replace `folder` with the tables and figures of the checkout at `root`, and their index."""
    writers = {
        Path(path).with_suffix(""): record.stem
        for record in (root / PROVENANCE).glob("*.json")
        for path in json.loads(record.read_text("utf-8"))["written"]
    }
    with replacing_folder(folder) as new:
        for kind in ("tables", "results", "figures"):
            (new / kind).mkdir()
        index = [*_tables(root, new), *_results(root, new, writers), *_figures(root, new, writers)]
        _write_csv([Entry._fields, *index], new / "index.csv")
    return index


def _tables(root: Path, folder: Path) -> Iterator[Entry]:
    for notebook in sorted((root / NOTEBOOKS).glob("[0-9]*.ipynb")):
        uses: Counter[str] = Counter()
        for title, table in shown_tables(notebook):
            words = re.findall(r"[a-z0-9]+", title.lower().replace("'", ""))[:WORDS_IN_A_NAME]
            uses[name := "-".join([f"tables/{notebook.stem}", *words])] += 1
            entry = Entry(name + f"_{uses[name]}" * (uses[name] > 1), notebook.stem, title)
            _write_csv(table.flat(), folder / f"{entry.name}.csv")
            _write_latex(table, entry, folder)
            yield entry


def _results(root: Path, folder: Path, writers: dict[Path, str]) -> Iterator[Entry]:
    for path in sorted((root / RESULTS).glob("*.csv")):
        table = read_result(path)
        about = f"{len(table.body):,} rows of {', '.join(map(str, table.head[0]))}"
        entry = Entry(f"results/{path.stem}", writers.get(RESULTS / path.stem, ""), about)
        shutil.copyfile(path, folder / f"{entry.name}.csv")
        _write_latex(table, entry, folder)
        yield entry


def _figures(root: Path, folder: Path, writers: dict[Path, str]) -> Iterator[Entry]:
    for png in sorted((root / FIGURES).glob("*.png")):
        pdf, target = png.with_suffix(".pdf"), folder / f"figures/{png.stem}.pdf"
        if pdf.exists():
            shutil.copyfile(pdf, target)
        else:
            with Image.open(png) as image:
                image.convert("RGB").save(target, resolution=120, quality=95)
        about = "vector graphics" if pdf.exists() else "a bitmap, since no PDF is committed"
        yield Entry(f"figures/{png.stem}", writers.get(FIGURES / png.stem, ""), about)


def _write_csv(rows: Iterable[Sequence[str]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)


def _write_latex(table: Table, entry: Entry, folder: Path) -> None:
    try:
        latex = f"% From notebook {entry.notebook[:2]}. {encode(entry.about)}\n"
        latex += to_latex(table.head, table.body, encode, *wrapping(table.body))
    except ValueError as error:
        raise ValueError(f"{entry.name}: {error}") from None
    (folder / f"{entry.name}.tex").write_text(latex, "utf-8")
