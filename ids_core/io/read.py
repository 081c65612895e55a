"""Reading flows from a user's files: whole, or in chunks.

file → table of cells (`tables`) → each column's role (`columns`) → typed blocks (`convert`) → Flows
"""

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
from ids_core.io.convert import Converter, Key, make_labeller
from ids_core.io.formats import IDENTIFIER
from ids_core.io.labels import check_normal_found, spelling
from ids_core.io.tables.kinds import open_table
from ids_core.io.tables.source import list_files
from ids_core.io.tables.table import shown

Label = str | int | float | bool
_FILE = "source_file"
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, ParseError, pa.ArrowException)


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
        header. Each is worked out from the file; a message asks for it where that is ambiguous.
    symbolic
        Columns to read as categories, whatever they hold or are called.

    Raises
    ------
    ValueError
        For any file that cannot be read exactly, naming the place and the mend.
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

    Every chunk has the same columns and dtypes, and its index goes on from the one before.
    """
    sep = "\t" if sep in ("\\t", "tab") else sep
    symbolic = [symbolic] if isinstance(symbolic, str) else symbolic
    _check_options(label, sep, decimal, skiprows, symbolic, chunk_rows)
    if isinstance(normal, str) or not isinstance(normal, Collection | None):
        normal = [normal]
    benign = None if normal is None else [spelling(name) for name in normal]

    source = Path(path).expanduser()
    with _naming(source):
        files = list_files(source)
    converters = {}
    for file in files:
        with _naming(file):
            table = open_table(file, sep, skiprows)
            columns = choose_columns(table, label, benign is not None, symbolic)
            labeller = make_labeller(table, columns, benign, file.name)
            converters[file] = Converter(table, columns, labeller, decimal)
    _check_alike(converters)
    return _chunks(source, converters, chunk_rows)


def _check_options(
    label: object,
    sep: object,
    decimal: object,
    skiprows: object,
    symbolic: object,
    chunk_rows: object,
) -> None:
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


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Whatever goes wrong with a file becomes a ValueError that starts with its name."""
    try:
        yield
    except (*_DAMAGE, OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise ValueError(f"{path}: it cannot be read ({error.strerror}).") from None
        cause = str(error).partition("\n")[0][:120].rstrip(".")
        raise ValueError(f"{path}: it is damaged or cut short ({cause}). Copy it again.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _check_alike(converters: dict[Path, Converter]) -> None:
    def traits(converter: Converter) -> set[str]:
        columns = converter.columns
        text = {f"{name} as text" for name in columns.symbolic}
        return {*columns.features, *text, *(["labels"] if columns.labels else [])}

    (first, model), *others = converters.items()
    for file, converter in others:
        if difference := traits(model) ^ traits(converter):
            raise ValueError(
                f"{file}: only one of it and {first.name} has {shown(sorted(difference))}. "
                "Read them apart, or move one out of the folder."
            )


def _chunks(source: Path, converters: dict[Path, Converter], chunk_rows: int) -> Iterator[Flows]:
    layouts = [converter.columns for converter in converters.values()]
    set_aside = {name: why for layout in layouts for name, why in layout.set_aside.items()}
    keys = [("X", name) for name in layouts[0].features]
    meta_names = [name for layout in layouts for name in layout.meta]
    if source not in converters:
        set_aside[_FILE] = IDENTIFIER
        meta_names.append(_FILE)
    keys += [("meta", name) for name in dict.fromkeys(meta_names)]
    keys += [("labels", "y"), ("labels", "attack")] if layouts[0].labels else []

    done = 0
    for table in _rebatched(_batches(source, converters, keys), chunk_rows):
        index = pd.RangeIndex(done, done + len(table))
        done += len(table)
        X, labels, meta = (_frame(table, keys, part, index) for part in ("X", "labels", "meta"))
        y, attack = labels.get("y"), labels.get("attack")
        yield Flows(X, y, attack, meta, format=layouts[0].format.name, set_aside=dict(set_aside))


def _batches(
    source: Path, converters: dict[Path, Converter], keys: list[Key]
) -> Iterator[pa.Table]:
    for file, converter in converters.items():
        with _naming(file):
            for arrays in converter:
                n_rows = len(arrays[keys[0]])
                for key in set(keys) - set(arrays):  # what only a folder's other files have
                    arrays[key] = pa.repeat(file.name if key == ("meta", _FILE) else "", n_rows)
                yield pa.table([arrays[key] for key in keys], names=[name for _, name in keys])
    if labellers := [each.labeller for each in converters.values() if each.labeller]:
        with _naming(source):
            check_normal_found(labellers)


def _rebatched(tables: Iterable[pa.Table], n_rows: int) -> Iterator[pa.Table]:
    held, n_held = [], 0
    for table in tables:
        held.append(table)
        n_held += len(table)
        while n_held >= n_rows:
            joined = pa.concat_tables(held)
            held, n_held = [joined[n_rows:]], n_held - n_rows
            yield joined[:n_rows]
    if n_held:
        yield pa.concat_tables(held)


def _frame(table: pa.Table, keys: list[Key], part: str, index: pd.Index) -> pd.DataFrame:
    positions = [i for i, key in enumerate(keys) if key[0] == part]
    if not positions:
        return pd.DataFrame(index=index)
    frame = table.select(positions).to_pandas(use_threads=False)
    frame.index = index
    return frame
