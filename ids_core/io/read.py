"""Reads flows from a user's files, whole or in chunks."""

import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ids_core._utils.checks import check_count
from ids_core.data.flows import Flows
from ids_core.io import formats
from ids_core.io.convert import Converter
from ids_core.io.file_types import open_table, typed, when_ready
from ids_core.io.inputs import FlowSource, Input, PathLike, errors_named_after, list_inputs
from ids_core.io.labels import check_normal_found, standard_label
from ids_core.io.source import Source
from ids_core.io.table import BadLine, Block, NoFlows, Options, Table, printable, quote_values
from ids_core.io.times import Clock

Label = str | int | float | bool
_FILE = "source_file"
_LOG = re.compile(r"\.(log|json)")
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


@contextmanager
def open_cells(path: PathLike) -> Iterator[Table]:
    """Open a file as a table of cells that are not interpreted. Errors are named after the file."""

    def blocks() -> Iterator[Block]:
        for block in table.blocks():
            yield block.bad_lines[0].refuse() if block.bad_lines else block

    with errors_named_after(path), ExitStack() as cleanup:
        table = open_table(Source(Path(path).expanduser(), Options(), cleanup))
        yield Table(table.names, blocks)


def _read(
    source: FlowSource, options: Options, clock: Clock, chunk_rows: int, on_bad_line: Callable
) -> Iterator[Any]:
    """Open every file and yield None, then yield the chunks."""
    name, inputs = list_inputs(source)
    with ExitStack() as cleanup:
        files = _open_all(name, inputs, options, cleanup)
        _agree_on_features(files)
        for file in files if chunk_rows != _WHOLE else ():
            with errors_named_after(file.input.name):
                file.look_ahead(clock)
        yield None
        first = files[0].columns
        set_aside = {name: why for file in files for name, why in file.columns.set_aside.items()}
        meta_names = [name for file in files for name in file.columns.meta]
        if files[0].input.short_name:
            set_aside[_FILE] = formats.IDENTIFIER
            meta_names.append(_FILE)
        names = [f"X.{name}" for name in first.features]
        names += [f"meta.{name}" for name in dict.fromkeys(meta_names)]
        names += ["labels.y", "labels.attack"] if first.labels else []
        n_read = 0
        for table in _rebatch(_tables(name, files, names, clock, on_bad_line), chunk_rows):
            index = pd.RangeIndex(n_read, n_read := n_read + len(table))
            X, labels, meta = (_frame(table, part, index) for part in ("X.", "labels.", "meta."))
            yield Flows(
                X,
                labels.get("y"),
                labels.get("attack"),
                meta,
                format=first.format.name,
                set_aside=dict(set_aside),
                rescaled={k: v for file in files for k, v in (file.rescaled or {}).items()},
                hexadecimal=tuple(sorted(first.hexadecimal - first.symbolic)),
                clock=clock,
            )


def _open_all(
    name: str, inputs: list[Input], options: Options, cleanup: ExitStack
) -> list[Converter]:
    """Open the files. Leave out those without flows, and the other files in a sensor's folder."""
    empty: set[str] = set()
    unrecognised: set[str] = set()  # logs that are of no known format

    def open_file(input: Input, options: Options) -> Converter:
        def interpret(source: Source) -> Converter:
            unrecognised.update([input.name] if _LOG.search(Path(input.name).name) else [])
            table = open_table(source)
            if formats.recognise(table.names) is not formats.TABLE:
                unrecognised.discard(input.name)
            return Converter(input, table, options)

        with errors_named_after(input.name):
            try:
                if isinstance(input.content, pd.DataFrame):
                    return Converter(input, typed.open_frame(input.content, options.names), options)
                return when_ready(Source(input.content, options, cleanup), interpret)
            except NoFlows:
                empty.add(input.name)
                raise
            except OSError:  # A damaged file may well hold flows.
                unrecognised.discard(input.name)
                raise

    files, refusals = [], {}
    for input in inputs:
        try:
            files.append(open_file(input, options))
        except ValueError as error:
            refusals[input.name] = error
    has_other_logs = any(file.columns.format.has_other_logs for file in files)
    left_out = empty | set(unrecognised if has_other_logs else ()) if files else set()
    for refused in (each for each in refusals if each not in left_out):
        raise refusals[refused]
    if shown := [str(input.short_name) for input in inputs if input.name in left_out]:
        message = f"{name}: left out {len(shown):,} of {len(inputs):,} files, which hold no flows"
        warnings.warn(printable(f"{message}: {quote_values(shown, 4)}."), stacklevel=4)
    files = [file for file in files if file.input.name not in left_out]
    # A file of attacks alone has no benign label to show which column holds its labels.
    label = next(filter(None, (file.label_name for file in files)), None)
    lacking = [file for file in files if label in file.table.names and not file.label_name]
    return [open_file(f.input, options._replace(label=label)) if f in lacking else f for f in files]


def _agree_on_features(files: list[Converter]) -> None:
    """Let the other files settle what one file's values leave open. Refuse any other difference."""
    layouts = [file.columns for file in files]
    shared = set.intersection(*(set(each.features) for each in layouts))
    numeric = {name for each in layouts for name in each.features if name not in each.symbolic}
    hexadecimal = {name for each in layouts for name in each.hexadecimal}
    descriptions = []
    for each in layouts:
        if each.format.has_other_logs:  # A sensor's upgrade or a new script may add fields.
            for name in each.features.keys() - shared - set(each.format.features):
                each.put_aside(each.features.pop(name), name, formats.UNLISTED)
        each.symbolic = (each.symbolic - (each.untyped & numeric)) & each.features.keys()
        each.hexadecimal = hexadecimal
        text = {f"{name} as text" for name in each.symbolic}
        kind = [] if each.format is formats.TABLE else [f"the format {each.format.name}"]
        descriptions.append({*each.features, *text, *kind, *(["labels"] if each.labels else [])})
    for file, description in zip(files, descriptions, strict=True):
        if difference := sorted(descriptions[0] ^ description):
            with errors_named_after(file.input.name):
                raise ValueError(
                    f"only one of it and {files[0].input.short_name} has "
                    f"{quote_values(difference)}. Read them separately, or leave one out."
                )


def _tables(
    name: str, files: list[Converter], names: list[str], clock: Clock, on_bad_line: Callable
) -> Iterator[pa.Table | None]:
    """Yield the converted blocks of every file, all with the same columns, and None for a pause."""
    n_flows = 0
    for file in files:
        with errors_named_after(file.input.name):
            for arrays in file.convert(clock, on_bad_line):
                n_flows += (n_rows := len(arrays.get(names[0], ())))
                for absent in set(names) - set(arrays):  # Only the other files have these.
                    value = file.input.short_name if absent == f"meta.{_FILE}" else ""
                    arrays[absent] = pa.repeat(value, n_rows)
                yield pa.table(arrays).select(names) if n_rows else None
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
