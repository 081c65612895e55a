"""Reads flows from a user's files, whole or in chunks."""

import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa

from ids_core._utils.checks import check_count
from ids_core.data.flows import Flows
from ids_core.io.columns import choose_columns
from ids_core.io.convert import Converter
from ids_core.io.file_types import open_table
from ids_core.io.file_types.zeek import split_iot23_labels
from ids_core.io.formats import IDENTIFIER
from ids_core.io.labels import Labeller, check_normal_found, standard_label
from ids_core.io.source import Source, list_files
from ids_core.io.table import quote_values

Label = str | int | float | bool
_FILE = "source_file"
_CORRUPT = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, ParseError, pa.ArrowException)


def read_flows(
    path: str | os.PathLike[str],
    *,
    label: str | bool | None = None,
    normal: Label | Collection[Label] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int | None = None,
    symbolic: Collection[str] = (),
) -> Flows:
    """Read a file of flows, or a folder of files that have the same features.

    NSL-KDD, KDD99, Kyoto, ISCX2012, UNSW-NB15, CICFlowMeter, NetFlow, LUFlow and Zeek files need no
    options. Any other CSV, TSV, xlsx, Parquet or JSON-lines table needs at most `label` and
    `normal`. All may be compressed.

    Parameters
    ----------
    label
        The column of classes. None looks for it, and leaves `y` None if there is none. False
        ignores any labels, as scoring does.
    normal
        The label of benign traffic, or several. By default, "normal" or "benign" in any case.
    sep, decimal, skiprows
        The character between columns, the decimal mark, and the number of lines above the
        header. Each is inferred from the file. If that is ambiguous, an error asks for it.
    symbolic
        Columns to read as categories, whatever they hold or are called.

    Raises
    ------
    ValueError
        If the file cannot be read exactly. The message says where the fault is and how to fix it.
    """
    [flows] = iter_flows(
        path,
        label=label,
        normal=normal,
        sep=sep,
        decimal=decimal,
        skiprows=skiprows,
        symbolic=symbolic,
        chunk_rows=sys.maxsize,
    )
    return flows


def iter_flows(
    path: str | os.PathLike[str],
    *,
    label: str | bool | None = None,
    normal: Label | Collection[Label] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int | None = None,
    symbolic: Collection[str] = (),
    chunk_rows: int = 100_000,
) -> Iterator[Flows]:
    """The rows of `read_flows`, `chunk_rows` at a time, in memory that does not grow with the file.

    Every chunk has the same columns and dtypes, and its index continues that of the one before.
    """
    sep = "\t" if sep in ("\\t", "tab") else sep
    symbolic = [symbolic] if isinstance(symbolic, str) else symbolic
    if not (label is None or label is False or isinstance(label, str)):
        raise ValueError(f"label is {label!r}: give a column's name as text, None or False.")
    is_character = isinstance(sep, str) and len(sep) == 1 and sep.isascii()
    if sep is not None and (not is_character or sep in ("\0", "\n", "\r", '"')):
        raise ValueError(f"sep is {sep!r}: give one character, such as ',', ';' or '\\t'.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal is {decimal!r}: give '.' or ','.")
    if skiprows is not None:
        check_count("skiprows", skiprows, least=0)
    if not isinstance(symbolic, Collection) or not all(isinstance(n, str) for n in symbolic):
        raise ValueError(f"symbolic is {symbolic!r}: give a list of columns' names, as text.")
    check_count("chunk_rows", chunk_rows)
    if isinstance(normal, str) or not isinstance(normal, Collection | None):
        normal = [normal]
    benign = None if normal is None else [standard_label(name) for name in normal]

    path = Path(path).expanduser()
    with _errors_named_after(path):
        files = list_files(path)
    converters = {}
    for file in files:
        with _errors_named_after(file):
            table = split_iot23_labels(open_table(Source(file, sep, skiprows)))
            columns = choose_columns(table, label, benign is not None, symbolic)
            title = f"{table.title} {file.name}".casefold()
            labeller = Labeller(
                table.names, columns.labels, columns.finest, columns.format, benign, title
            )
            converters[file] = Converter(
                table, columns, labeller if columns.labels else None, decimal
            )
    _check_same_features(converters)
    return _chunks(path, converters, chunk_rows)


@contextmanager
def _errors_named_after(path: Path) -> Iterator[None]:
    """Turn any failure to read a file into a ValueError whose message starts with its path."""
    try:
        yield
    except (*_CORRUPT, OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise ValueError(f"{path}: it cannot be read ({error.strerror}).") from None
        cause = str(error).partition("\n")[0][:120].rstrip(".")
        raise ValueError(f"{path}: it is damaged or cut short ({cause}). Copy it again.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _check_same_features(converters: dict[Path, Converter]) -> None:
    def description(converter: Converter) -> set[str]:
        columns = converter.columns
        text = {f"{name} as text" for name in columns.symbolic}
        return {*columns.features, *text, *(["labels"] if columns.labels else [])}

    (first, reference), *others = converters.items()
    for file, converter in others:
        if difference := description(reference) ^ description(converter):
            raise ValueError(
                f"{file}: only one of it and {first.name} has {quote_values(sorted(difference))}. "
                "Read them separately, or move one out of the folder."
            )


def _chunks(path: Path, converters: dict[Path, Converter], chunk_rows: int) -> Iterator[Flows]:
    layouts = [converter.columns for converter in converters.values()]
    set_aside = {name: why for layout in layouts for name, why in layout.set_aside.items()}
    meta_names = [name for layout in layouts for name in layout.meta]
    if path not in converters:  # It is a folder.
        set_aside[_FILE] = IDENTIFIER
        meta_names.append(_FILE)
    names = [f"X.{name}" for name in layouts[0].features]
    names += [f"meta.{name}" for name in dict.fromkeys(meta_names)]
    names += ["labels.y", "labels.attack"] if layouts[0].labels else []

    n_read = 0
    for table in _rebatch(_tables(path, converters, names), chunk_rows):
        index = pd.RangeIndex(n_read, n_read + len(table))
        n_read += len(table)
        X, labels, meta = (_frame(table, prefix, index) for prefix in ("X.", "labels.", "meta."))
        y, attack = labels.get("y"), labels.get("attack")
        yield Flows(X, y, attack, meta, format=layouts[0].format.name, set_aside=dict(set_aside))


def _tables(path: Path, converters: dict[Path, Converter], names: list[str]) -> Iterator[pa.Table]:
    """Yield the converted blocks of every file, all with the same columns."""
    for file, converter in converters.items():
        with _errors_named_after(file):
            for arrays in converter:
                n_rows = len(arrays[names[0]])
                for name in set(names) - set(arrays):  # Only the folder's other files have these.
                    arrays[name] = pa.repeat(file.name if name == f"meta.{_FILE}" else "", n_rows)
                yield pa.table(arrays).select(names)
    if labellers := [each.labeller for each in converters.values() if each.labeller]:
        with _errors_named_after(path):
            check_normal_found(labellers)


def _rebatch(tables: Iterable[pa.Table], n_rows: int) -> Iterator[pa.Table]:
    """Regroup the rows into tables of `n_rows`. The last table may be shorter."""
    pending, n_pending = [], 0
    for table in tables:
        pending.append(table)
        n_pending += len(table)
        while n_pending >= n_rows:
            joined = pa.concat_tables(pending)
            pending, n_pending = [joined[n_rows:]], n_pending - n_rows
            yield joined[:n_rows]
    if n_pending:
        yield pa.concat_tables(pending)


def _frame(table: pa.Table, prefix: str, index: pd.Index) -> pd.DataFrame:
    """Return the columns whose names start with `prefix`, under their names without it."""
    names = [name for name in table.column_names if name.startswith(prefix)]
    if not names:
        return pd.DataFrame(index=index)
    part = table.select(names).rename_columns([name.removeprefix(prefix) for name in names])
    frame = part.to_pandas(use_threads=False)
    frame.index = index
    return frame
