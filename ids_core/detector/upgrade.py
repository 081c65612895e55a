"""Upgrades models from earlier model files, so that they give the verdicts that they gave.

Classes get their present paths, and detectors the attributes that came later. Flows are changed
back to the form in which the reader gave them when the model was trained.
"""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit

from ids_core.data.flows import NORMAL, Flows
from ids_core.detector.adaptation import Correction, distances, kernel
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues
from ids_core.io import formats
from ids_core.io.cells import SYMBOL_GAPS, clean_cell, from_hexadecimal, to_numbers
from ids_core.io.formats import name_key
from ids_core.io.labels import BENIGN, standard_label

# A file names each class by its module. These are the paths in files before version 5, and the
# present ones. A class that moves needs a line here, and its new path in `model_file.ALLOWED`.
MOVED = {
    "ids_core.data.encoding.FlowEncoder": "ids_core.features.encoding.FlowEncoder",
    "ids_core.detector.Detector": "ids_core.detector.detector.Detector",
    "ids_core.detector.adaptation.correction.Correction": f"{__name__}.Version4Correction",
    "ids_core.features.relieff.ReliefF": "ids_core.features.selection.ReliefF",
    "ids_core.novelty.NoveltyModel": "ids_core.detector.novelty.NoveltyModel",
    "ids_core.relieff.ReliefF": "ids_core.features.selection.ReliefF",
}
READER_VERSION = 5  # the version of the model file with which the reader last changed
ANY_READER = 4  # a frozen encoder has no version, and may come from an older model file
_DURATION = "flow_duration"
_LONGEST_FLOW = 1e10  # microseconds; CICFlowMeter ends a flow after 1.2e8

Columns = dict[str, pd.Series]


def with_present_paths(archive: zipfile.ZipFile) -> io.BytesIO:
    """A copy of a skops archive in which the classes of `MOVED` have their present paths."""

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        if path := MOVED.get(f"{node.get('__module__')}.{node.get('__class__')}"):
            node["__module__"], _, node["__class__"] = path.rpartition(".")
        return node

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as copy:
        for name in archive.namelist():
            member = archive.read(name)
            if name == "schema.json":
                member = json.dumps(json.loads(member, object_hook=rename)).encode()
            copy.writestr(name, member)
    return content


def keep_bagging_votes(model: Any) -> Any:
    """Bagging counted the votes of ELMs while they had no `predict_proba`, and must go on so."""
    for bagging in estimators_in(model, set()):
        if type(bagging).__name__ == "BaggingClassifier":
            for member in estimators_in(getattr(bagging, "estimators_", []), set()):
                member._only_votes = True
    return model


def estimators_in(value: Any, seen: set[int]) -> Iterator[Any]:
    """Every estimator in `value`, however deeply it is wrapped."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if hasattr(type(value), "get_params"):
        yield value
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for part in value:
            yield from estimators_in(part, seen)


def upgrade_detector(state: dict[str, Any]) -> dict[str, Any]:
    """Add the attributes that a `Detector` from a file of an earlier version lacks."""
    defaults: dict[str, Any] = {"novelty_share": 0.0}
    if "threshold_" in state:  # the detector is fitted
        defaults |= {
            "novelty_": None,
            "novelty_weight_": None,
            "novelty_share_": state.get("share_", 0.0) if state.get("novelty_") else 0.0,
            "reader_version_": 3 if state.get("format_") is None else 4,
            "exempt_": None,
            "correction_": None,
            "format_": None,
            "training_summary_": None,
            "false_alarm_rate_": state["false_alarm_rate"],
            "warnings_": [],
        }
    return defaults | state


def is_exempt(encoder: FlowEncoder, flows: ColumnValues, exempt: NDArray) -> NDArray:
    """A mask of the flows that equal a row of `exempt`. Versions 3 and 4 give those the score 0."""
    rows, found = np.vstack(encoder._raw(flows)).T, np.zeros(len(flows), dtype=bool)
    for flow in exempt:
        found |= ((rows == flow) | (np.isnan(rows) & np.isnan(flow))).all(axis=1)
    return found


class Version4Correction(Correction):
    """The stored mean of a Gaussian process on the labels, which replaces the old score."""

    trust_: float
    width_: float
    kept_margin_: float
    copy_coef_: NDArray
    name_coef_: NDArray

    def verdicts(self, encoded: NDArray, old: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        d = distances(encoded * self.scales_, self.centers_)
        to_attacks = d[:, self.targets_ > 0]
        votes = kernel(to_attacks, 0.7) @ self.name_coef_
        old_attack = self.classes_.searchsorted(self.old_classes)[old["attack"]]
        votes[np.arange(len(d)), old_attack] += np.where(old["margin"] > 0, 0.5, 0.02)
        attack = np.where(self.classes_ == NORMAL, -np.inf, votes).argmax(axis=1)
        return self._scores(encoded, old), attack, to_attacks.min(axis=1, initial=np.inf) < 0.7

    def _scores(self, encoded: NDArray, old: NDArray) -> NDArray:
        d = distances(encoded * self.scales_, self.centers_)
        mean = self.trust_ * old["opinion"] + kernel(d, self.width_) @ self.coef_
        mean += kernel(d, 0.1) @ self.copy_coef_
        # An old alert with a large margin stands, away from normal labels.
        excess = old["margin"] - self.kept_margin_
        kept = (excess > 0) & (d[:, self.targets_ <= 0].min(axis=1, initial=np.inf) > 0.15)
        return expit(3.5 * np.where(kept, np.maximum(mean, 0.3 * np.tanh(excess)), mean))


def as_in_training(
    flows: Flows | pd.DataFrame, encoder: FlowEncoder, version: int = 3
) -> Flows | pd.DataFrame:
    """Restore the names, set-aside columns, units and symbols that the encoder was fitted on.

    Each step undoes one correction of the reader, if the encoder was fitted without it.
    """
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
        if (ours := format.our_name(name)) in flows.X:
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
        spell = format.spellings.get(format.our_name(name) or name)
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
