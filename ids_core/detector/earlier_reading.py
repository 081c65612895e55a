"""Lets a model score its own kind of file, although the reader now reads that file differently.

This is for model files from before version 5. Each step undoes one correction of the reader, if
the model's encoder shows that it was fitted without that correction.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ids_core.data.flows import NORMAL, Flows
from ids_core.features.encoding import FlowEncoder
from ids_core.io import formats
from ids_core.io.cells import SYMBOL_GAPS, clean_cell, from_hexadecimal, to_numbers
from ids_core.io.formats import name_key
from ids_core.io.labels import BENIGN, standard_label

READER_VERSION = 5  # the version of the model file with which the reader last changed
_DURATION = "flow_duration"
_LONGEST_FLOW = 1e10  # microseconds; CICFlowMeter ends a flow after 1.2e8

Columns = dict[str, pd.Series]


def as_in_training(
    flows: Flows | pd.DataFrame, encoder: FlowEncoder, version: int = 3
) -> Flows | pd.DataFrame:
    """Restore the names, set-aside columns, units and symbols that the encoder was fitted on."""
    if not isinstance(flows, Flows):
        return flows
    if flows.format == "cicflowmeter-python":  # it shared the Java program's name
        flows = replace(flows, format="cicflowmeter")
    before_version_4 = (_units, _flags, _bytes, _empty_columns) if version < 4 else ()
    for restore in (_absent_columns, _spellings, *before_version_4):
        if columns := restore(flows, encoder):
            flows = replace(flows, X=flows.X.assign(**columns))
    return flows


def _absent_columns(flows: Flows, encoder: FlowEncoder) -> Columns:
    """Find the features that now have another name, are set aside, or are the label."""
    format, found = formats.named(flows.format), {}
    set_aside = {name_key(str(name)): name for name in flows.meta}
    for name in set(encoder.columns_).difference(flows.X.columns):
        key = name_key(name)
        if (ours := format.names.get(key)) in flows.X:
            found[name] = flows.X[ours]
        elif key in set_aside and name not in encoder.categories_:
            numbers = to_numbers(_text(flows.meta[set_aside[key]]), ".")
            if not numbers.null_count:
                found[name] = pd.Series(numbers.to_numpy(), flows.X.index)
        elif key in set_aside:
            text = flows.meta[set_aside[key]].map(clean_cell)
            unset = format.unset if name in format.symbolic else None
            found[name] = text.mask(text.str.casefold().isin(SYMBOL_GAPS), unset)
        elif format.name == "nfdump" and name in ("icmp_type", "icmp_code"):
            found[name] = pd.Series(np.nan, flows.X.index)  # Its JSON has them only for ICMP.
        elif flows.attack is not None:
            spelled = {standard_label(each): each for each in encoder.categories_.get(name, ())}
            if benign := sorted(BENIGN.intersection(spelled)):
                found[name] = flows.attack.replace(spelled | {NORMAL: spelled[benign[0]]})
    return found


def _spellings(flows: Flows, encoder: FlowEncoder) -> Columns:
    """nfdump's and Argus's protocols and flags kept the file's spelling, which may be a number."""
    format, found = formats.named(flows.format), {}
    numbers = {name: number for number, name in formats.PROTOCOLS.items() if number.isdigit()}
    for name in set(encoder.columns_).intersection(flows.X.select_dtypes(exclude="number")):
        spell = format.spellings.get(format.names.get(name_key(name), name))
        if format.name not in ("nfdump", "argus") or not spell:
            continue
        if (symbols := encoder.categories_.get(name)) is not None:
            found[name] = flows.X[name].replace({spell(each): each for each in symbols if each})
        else:
            found[name] = pd.to_numeric(flows.X[name].replace(numbers), errors="coerce")
    return found


def _units(flows: Flows, encoder: FlowEncoder) -> Columns:
    """Undo the conversion to microseconds, if the training flows are too short to have had it."""
    if _DURATION not in flows.rescaled or _DURATION not in encoder.columns_:
        return {}
    longest = encoder.fills_[encoder.columns_.index(_DURATION), 2]
    if longest * flows.rescaled[_DURATION] > _LONGEST_FLOW:
        return {}
    return {name: flows.X[name] / factor for name, factor in flows.rescaled.items()}


def _flags(flows: Flows, encoder: FlowEncoder) -> Columns:
    """Bare hexadecimal was read as symbols if it had many letters, and as decimal if none."""
    found = {}
    for name in set(flows.hexadecimal) & set(encoder.columns_):
        column = flows.X[name]
        if symbols := encoder.categories_.get(name):
            values = from_hexadecimal(_text(pd.Series(symbols))).to_numpy(zero_copy_only=False)
            spelled = {v: s for v, s in zip(values, symbols, strict=True) if not np.isnan(v)}
            found[name] = column.map(spelled).fillna(column.astype(object))
        else:
            digits = column.map(lambda value: f"{int(value):x}", na_action="ignore")
            found[name] = pd.to_numeric(digits, errors="coerce").fillna(column)
    return found


def _bytes(flows: Flows, encoder: FlowEncoder) -> Columns:
    """Symbols that Python had printed as bytes kept their b and their quotes."""
    found = {}
    for name, symbols in encoder.categories_.items():
        if name in flows.X and symbols and symbols[0].startswith(("b'", "B'")):
            spelled = {symbol[2:-1].casefold(): symbol for symbol in symbols}
            column = flows.X[name]
            found[name] = column.astype(str).str.casefold().map(spelled).fillna(column)
    return found


def _empty_columns(flows: Flows, encoder: FlowEncoder) -> Columns:
    """A column of gaps was read as numbers. It taught the model nothing, so text is blanked."""
    is_empty = ~encoder.fills_.any(axis=1)
    names = set(np.array(encoder.columns_)[is_empty].tolist()) - set(encoder.categories_)
    text = flows.X.select_dtypes(exclude="number").columns
    return {name: pd.Series(np.nan, flows.X.index) for name in names.intersection(text)}


def _text(column: pd.Series) -> pa.Array:
    return pa.array(column.astype(str).tolist(), pa.string())
