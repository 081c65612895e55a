"""Reads flows from a user's files, whole or in chunks."""

import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ids_core._utils.checks import check_count
from ids_core.data.flows import Flows
from ids_core.io import formats
from ids_core.io.convert import Converter
from ids_core.io.file_types import open_table
from ids_core.io.inputs import FlowSource, Source, errors_named_after, list_sources
from ids_core.io.labels import check_normal_found, standard_label
from ids_core.io.table import PAUSE, BadLine, NoFlows, Options, check_width, printable, quote_values
from ids_core.io.times import Clock

Label = str | int | float | bool
_FILE = "source_file"
_WHOLE = sys.maxsize


def read_flows(
    path: FlowSource,
    *,
    label: str | bool | None = None,
    normal: Label | Collection[Label] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int | None = None,
    symbolic: Collection[str] = (),
    names: Sequence[str] | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    first_hour: int | None = None,
    time_unit: str | None = None,
) -> Flows:
    """Read flows from a file, a capture, a folder, a list of paths, a DataFrame or an open file.

    The public data sets and the logs of common exporters, such as Zeek, Suricata, nfdump, Argus
    and CICFlowMeter, need no options. Any other CSV, TSV, xlsx, Parquet or JSON table needs at
    most `label` and `normal`. A pcap or pcapng capture needs the `pcap` extra. All may be
    compressed. Several files must have the same features.

    Parameters
    ----------
    path
        What to read. An open file must be binary, and may be a pipe. It is read from its current
        position, and is left open.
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
    names
        The names of all the columns, for a table that has no header.
    timezone, date_order, first_hour, time_unit
        What the times leave open: their zone ("Europe/Prague" or "+02:00"; by default UTC), the
        order in a date ("dmy", "mdy" or "ymd"), the hour at which the day starts on a 12-hour
        clock without AM and PM, and the unit of a number ("s", "ms", "us", "ns" or "days").

    Raises
    ------
    ValueError
        If the file cannot be read exactly. The message says where the fault is and how to fix it.
    """
    [flows] = iter_flows(**locals(), chunk_rows=_WHOLE, live=False)
    return flows


def iter_flows(
    path: FlowSource,
    *,
    label: str | bool | None = None,
    normal: Label | Collection[Label] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int | None = None,
    symbolic: Collection[str] = (),
    names: Sequence[str] | None = None,
    chunk_rows: int = 100_000,
    live: bool = True,
    numeric: Collection[str] = (),
    on_bad_line: Callable[[BadLine], object] | None = None,
    **times: Any,
) -> Iterator[Flows]:
    """The rows of `read_flows`, `chunk_rows` at a time, in memory that does not grow with the file.

    Every chunk has the same columns and dtypes, and its index continues that of the one before.
    On a pipe, the call waits for the first flow. After that, a chunk holds the flows that have
    arrived, so it may be shorter than `chunk_rows`. If `live` is False, a pipe is first copied to
    a temporary file, so that all of it decides the columns. `times` are as in `read_flows`.

    If `on_bad_line` is given, it is called with each broken line, which is skipped and not refused.
    The columns in `numeric` hold numbers, even if the first line of a pipe has a word there.
    """
    check_count("chunk_rows", chunk_rows)
    if skiprows is not None:
        check_count("skiprows", skiprows, least=0)
    if isinstance(normal, str) or not isinstance(normal, Collection | None):
        normal = [normal]
    if not (label is None or label is False or isinstance(label, str)):
        raise ValueError(f"label is {label!r}: give a column's name as text, None or False.")
    sep = "\t" if sep in ("\\t", "tab") else sep
    if sep is not None and str(sep) not in set(map(chr, range(1, 128))) - set('\n\r"'):
        raise ValueError(f"sep is {sep!r}: give one character, such as ',', ';' or '\\t'.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal is {decimal!r}: give '.' or ','.")
    benign = None if normal is None else [standard_label(name) for name in normal]
    symbolic = _names("symbolic", [symbolic] if isinstance(symbolic, str) else symbolic)
    names = None if names is None else _names("names", names, least=1)
    options = Options(label, benign, sep, decimal, skiprows, symbolic, numeric, names, live)
    chunks = _read(path, options, Clock(**times), chunk_rows, on_bad_line or BadLine.refuse)
    next(chunks)  # This opens the files, so that their faults are raised by the call itself.
    return chunks


def _names(option: str, given: Any, least: int = 0) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else None
    if names is None or len(names) < least or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{option} is {given!r}: give a list of columns' names, as text.")
    return names


def _read(
    given: FlowSource, options: Options, clock: Clock, chunk_rows: int, on_bad_line: Callable
) -> Iterator[Any]:
    """Open every file and yield None, then yield the chunks."""
    with ExitStack() as cleanup:
        name, sources = list_sources(given, options, cleanup)
        first, *_ = files = _open_all(name, sources)
        _agree_on_features(files)
        for file in files if chunk_rows != _WHOLE else ():
            with errors_named_after(file.source.name):  # The times' form must hold for every chunk.
                any(clock.observe(b.columns[i]) for i in file.times for b in file.table.preview())
        yield None
        set_aside = {name: why for file in files for name, why in file.set_aside.items()}
        meta = [name for file in files for name in file.meta]
        if first.source.short_name:
            set_aside[_FILE], meta = formats.IDENTIFIER, [*meta, _FILE]
        names = [f"X.{name}" for name in first.features]
        names += [f"meta.{name}" for name in dict.fromkeys(meta)]
        names += ["labels.y", "labels.attack"] if first.labels else []
        n_read = 0
        for table in _rebatch(_tables(name, files, names, clock, on_bad_line), chunk_rows):
            index = pd.RangeIndex(n_read, n_read := n_read + len(table))
            labels = _frame(table, "labels.", index)
            yield Flows(
                _frame(table, "X.", index),
                labels.get("y"),
                labels.get("attack"),
                _frame(table, "meta.", index),
                format=first.format.name,
                set_aside=dict(set_aside),
                rescaled={k: v for file in files for k, v in (file.rescaled or {}).items()},
                hexadecimal=tuple(sorted(first.hexadecimal - first.symbolic)),
                clock=clock,
            )


def _open_all(name: str, sources: list[Source]) -> list[Converter]:
    """Open the files. Leave out those without flows, and the other logs in a sensor's folder."""
    tables, files, refusals = {}, {}, {}
    for source in sources:
        try:
            with errors_named_after(source.name):
                tables[source] = open_table(source)
                check_width(len(tables[source].names))
                files[source] = Converter(source, tables[source])
        except ValueError as error:
            refusals[source] = error
    is_sensors = any(file.format.has_other_logs for file in files.values())

    def holds_no_flows(source: Source) -> bool:
        cause = refusals[source].__context__ if source in refusals else None
        is_known = source in tables and formats.recognise(tables[source].names) is not formats.TABLE
        is_log = is_sensors and re.search(r"\.(log|json)", Path(source.name).name)
        # A damaged file may well hold flows.
        is_other_log = is_log and not is_known and not isinstance(cause, OSError)
        return bool(files and (is_other_log or isinstance(cause, NoFlows)))

    left_out = list(filter(holds_no_flows, sources))
    for source in (source for source in refusals if source not in left_out):
        raise refusals[source]
    if shown := quote_values((source.short_name for source in left_out), 4):
        message = f"left out {len(left_out):,} of {len(sources):,} files, which hold no flows"
        warnings.warn(printable(f"{name}: {message}: {shown}."), stacklevel=4)
    files = {source: file for source, file in files.items() if source not in left_out}
    # A file of attacks alone has no benign label to show which column holds its labels.
    label = next((file.labeller.column for file in files.values() if file.labeller), None)
    for source in (s for s, file in files.items() if label in file.table.names and not file.labels):
        source.options = source.options._replace(label=label)
        files[source] = Converter(source, tables[source])
    return list(files.values())


def _agree_on_features(files: list[Converter]) -> None:
    """Let the other files settle what one file's values leave open. Refuse any other difference."""
    shared = set.intersection(*(set(file.features) for file in files))
    numeric = {name for file in files for name in file.features if name not in file.symbolic}
    hexadecimal = {name for file in files for name in file.hexadecimal}
    descriptions = []
    for file in files:
        if file.format.has_other_logs:  # A sensor's upgrade or a new script may add fields.
            for name in file.features.keys() - shared - set(file.format.features):
                file.put_aside(file.features.pop(name), name, formats.UNLISTED)
        file.symbolic = (file.symbolic - (file.untyped & numeric)) & file.features.keys()
        file.hexadecimal = hexadecimal
        text = {f"{name} as text" for name in file.symbolic}
        kind = [] if file.format is formats.TABLE else [f"the format {file.format.name}"]
        descriptions.append({*file.features, *text, *kind, *(["labels"] if file.labels else [])})
        if difference := sorted(descriptions[0] ^ descriptions[-1]):
            with errors_named_after(file.source.name):
                raise ValueError(
                    f"only one of it and {files[0].source.short_name} has "
                    f"{quote_values(difference)}. Read them separately, or leave one out."
                )


def _tables(
    name: str, files: list[Converter], names: list[str], clock: Clock, on_bad_line: Callable
) -> Iterator[pa.Table | None]:
    """Yield the converted blocks of every file, all with the same columns, and the pauses."""
    n_flows = 0
    for file in files:
        with errors_named_after(file.source.name):
            for item in file.convert(clock):
                if isinstance(item, BadLine):
                    on_bad_line(item._replace(file=file.source.name))
                elif item is PAUSE:
                    yield PAUSE
                else:
                    n_flows += (n_rows := len(item[names[0]]))
                    for absent in set(names) - set(item):  # Only the other files have these.
                        value = file.source.short_name if absent == f"meta.{_FILE}" else ""
                        item[absent] = pa.repeat(value, n_rows)
                    yield pa.table(item).select(names)
    with errors_named_after(name):
        if not n_flows:
            raise ValueError("none of its lines is a whole flow.")
        if labellers := [file.labeller for file in files if file.labeller]:
            check_normal_found(labellers)


def _rebatch(tables: Iterable[pa.Table | None], n_rows: int) -> Iterator[pa.Table]:
    """Regroup the rows into tables of `n_rows`. One may be shorter at a pause, or at the end."""
    pending, n_pending = [], 0
    for table in tables:
        if table is not None:
            pending.append(table)
            n_pending += len(table)
        while n_pending >= (1 if table is None else n_rows):
            joined = pa.concat_tables(pending)
            pending, n_pending = [joined[n_rows:]], max(n_pending - n_rows, 0)
            yield joined[:n_rows]
    if n_pending:
        yield pa.concat_tables(pending)


def _frame(table: pa.Table, prefix: str, index: pd.Index) -> pd.DataFrame:
    """Return the columns whose names start with `prefix`, under their names without it."""
    names = [name for name in table.column_names if name.startswith(prefix)]
    part = table.select(names).rename_columns([name.removeprefix(prefix) for name in names])
    frame = part.to_pandas(use_threads=False) if names else pd.DataFrame(index=index)
    frame.index = index
    return frame
