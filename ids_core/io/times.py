"""Parses the times at which flows began. What a value leaves open is decided once for a source."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.data.flows import Flows
from ids_core.io import formats
from ids_core.io.table import as_text, quote_values

_START = re.compile("start|first|begin|^(ts|stime)$")
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "days": 86_400e6}
_SHEET_DAYS, _SHEET_1970 = (32_874, 54_789), 25_569  # 1990 to 2050, and 1970, in a spreadsheet
_NUMBER = r"\d{1,19}([.,]\d*)?([eE]\+?\d\d?)?"
_SHORT_DATE = r"^(?P<a>\d\d?)[./-](?P<b>\d\d?)[./-](?P<c>\d{4}|\d\d)\b[ T,]*"
_HALF = r"(?i) ?(?P<half>[ap])\.?m\.?$"
_TO_ISO = {"dmy": r"\3-\2-\1 ", "mdy": r"\3-\1-\2 ", "ymd": r"\1-\2-\3 "}
_REWRITES = {r"^([0-6]\d-\d\d?-\d\d? )": r"20\1", r"^([7-9]\d-)": r"19\1", _HALF: "", " $": ""}
_REWRITES |= {r"^(\d{4})[./](\d\d?)[./]": r"\1-\2-", r"(:\d\d),": r"\1."}
_NAMED_DATE = r"(?i)[a-z]{3}.*\b\d{4}\b|\d{4}.[a-z]{3}|^\d\d?[ -][a-z]{3}[ -]\d\d\b|^\d{8}T?\d{6}"
_ZONE = r":\d\d(?:[.,]\d+)?(?: ?[AaPp]\.?[Mm]\b\.?)? *(?P<zone>[A-Za-z+-].*?)??(?: \d{4})?$"
_OFFSET = re.compile(r"(?i)(?:utc|gmt|z)|(?:utc|gmt)? ?([+-])([01]?\d):?([0-5]\d)?(?:[ (\[].*)?")
# Names with several common meanings, such as CST, IST and BST, are left out.
_ZONE_NAMES = formats.pairs("""
    WET=+0 WEST=+1 CET=+1 CEST=+2 EET=+2 EEST=+3 MSK=+3 EST=-5 EDT=-4 MST=-7 MDT=-6 PST=-8 PDT=-7
    JST=+9 KST=+9 HKT=+8 SGT=+8 AEST=+10 AEDT=+11 NZST=+12 NZDT=+13
""")
# What may be wrong with a time, and the fix. Under an option's name, that is a value to try.
_DOUBTS: dict[str, tuple] = {
    "timezone": ("has a zone whose name is ambiguous", "Europe/London"),
    "date_order": ("may have the day or the month first", "dmy"),
    "first_hour": ("may be in the afternoon: no hour is above 12, and none has AM or PM", 8),
    "time_unit": ("has no evident unit", "s"),
    "clocks change": ("is in the hour in which the clocks change", "Export the times in UTC."),
    "no date": ("has no date", "Export the times with their dates; Argus's ra does so with -u."),
    "no time": ("is not a time", "Write times like 2024-03-01 10:00:00."),
}
_places = cache(available_timezones)


@dataclass
class Clock:
    """How a source writes its times: what `read_flows` was told, and what the values have shown."""

    timezone: str | None = None
    date_order: str | None = None
    first_hour: int | None = None
    time_unit: str | None = None
    shown: set[str] = field(default_factory=set)
    warned: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        choices = {"date_order": ("dmy", "mdy", "ymd"), "time_unit": tuple(_MICROSECONDS)}
        for name, allowed in (choices | {"first_hour": tuple(range(13))}).items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise ValueError(f"`{name}` is {value!r}: give one of {allowed}.")
        if self.timezone is not None and not _zone(str(self.timezone)):
            raise ValueError(
                f"`timezone` is {self.timezone!r}: give a zone such as "
                "Europe/Prague, or an offset such as +02:00."
            )

    def observe(self, column: pa.Array) -> bool:
        """Note what these times show of their form. Return whether later ones can add nothing."""
        first = pc.utf8_trim_whitespace(as_text(column[:100]))
        small = pc.match_substring_regex(first, r"^\d{1,8}([.,]\d*)?$")
        if pc.any(small).as_py() and "not days" not in self.shown:
            numbers = _numbers(pc.unique(as_text(column)).to_pandas().str.strip()).dropna()
            self.shown |= set() if numbers.between(*_SHEET_DAYS).all() else {"not days"}
            return "not days" in self.shown
        is_settled = "24 hours" in self.shown and {"dmy", "mdy"} & self.shown
        if is_settled or not pc.any(pc.match_substring_regex(first, _SHORT_DATE)).as_py():
            return True
        text = pc.unique(as_text(column)).to_pandas().str.strip()
        parts = _extract(text, _SHORT_DATE + r"(?P<hour>\d\d?)?(?P<rest>.*)")
        a, b, hour = (pd.to_numeric(parts[name], errors="coerce") for name in ("a", "b", "hour"))
        is_whole_day = (hour == 0) | (hour > 12) | parts["rest"].str.contains(r"(?i)[ap]\.?m\b")
        facts = {"dmy": a > 12, "mdy": b > 12, "24 hours": is_whole_day}
        facts |= {"noon": hour == 12, "one o'clock": hour == 1}
        self.shown |= {fact for fact, rows in facts.items() if rows.any()}
        return False


def choose_times(names: Iterable[str], set_aside: Mapping[str, str]) -> list[str]:
    """Name the column with the flows' start, else with any time. A date comes with its clock."""
    times = [name for name in names if set_aside.get(name) == formats.TIME]
    keys = {name: formats.name_key(name) for name in times}
    times = [name for name in times if _START.search(keys[name])] or times
    dates = [name for name in keys if re.fullmatch("(start)?date|day", keys[name])]
    return dates[:1] + [name for name in times if name not in dates][:1]


def time_columns(flows: Flows) -> list[str]:
    return choose_times(flows.meta, flows.set_aside)


def start_times(flows: Flows, strict: bool = False, need_date: bool = True) -> pd.Series | None:
    """Return when each flow began, in UTC, or None if the flows have no column of times.

    A time that is ambiguous or unreadable is NaT, and one warning for the source says why. If
    `strict`, a doubt that an option can settle is a ValueError. Unless `need_date`, a time of day
    alone counts as one of 1970-01-01.
    """
    if not (names := time_columns(flows)):
        return None
    *date, text = (flows.meta[name].astype("string").fillna("") for name in names)
    if date or not need_date:
        day = date[0].str.removesuffix(" 00:00:00") if date else "1970-01-01"
        text = text.mask(text.str.match(r"\d\d?:\d\d"), day + " " + text)
    return parse_times(text, formats.named(flows.format), flows.clock, strict, names[0])


def parse_times(
    text: pd.Series, format: formats.Format, clock: Clock | None, strict: bool, column: str
) -> pd.Series:
    codes, distinct = pd.factorize(text)
    values, clock = pd.Series(distinct), clock or Clock()
    if not clock.shown:  # The flows may not have come from a file.
        clock.observe(pa.array(values, pa.string()))
    doubts: dict[str, pd.Series] = defaultdict(lambda: pd.Series(False, values.index))
    numbers = _numbers(values).dropna()
    parts = [_from_numbers(numbers, clock, format, doubts)] if len(numbers) else []
    dates = values.drop(numbers.index)
    for name, rows in dates.groupby(_extract(dates, _ZONE)["zone"].fillna("")):
        if name:
            rows = rows.str.replace(f" *{re.escape(name)}( \\d{{4}})?$", r"\1", regex=True)
        parts.append(_in_zone(_from_dates(rows, clock, format, doubts), name, clock, doubts))
    times = pd.concat(parts).sort_index() if parts else pd.Series([], dtype="M8[us, UTC]")
    is_missing = values.isin(["", "-"])
    doubts["no date"], doubts["no time"] = values.str.match(r"\d\d?:\d\d:"), times.isna()
    for kind, rows in doubts.items():
        if (rows := rows & ~is_missing).any():
            problem, fix = _DOUBTS[kind]
            message = f"In column {column!r}, {quote_values(values[rows][:1])} {problem}."
            if hasattr(clock, kind):
                fix = f"Pass `{kind}`, such as `{kind}={fix!r}`."
                if strict:
                    raise ValueError(f"{message} {fix}")
            if kind not in clock.warned:
                warnings.warn(f"{message} Such flows are left without a time. {fix}", stacklevel=3)
            clock.warned.add(kind)
            is_missing |= rows
    return times.mask(is_missing).take(codes).set_axis(text.index)


def _from_numbers(
    numbers: pd.Series, clock: Clock, format: formats.Format, doubts: dict
) -> pd.Series:
    """A Unix time from 1985 to 2128 shows its unit by its size. A small number does not."""
    is_days = "not days" not in clock.shown and numbers.between(*_SHEET_DAYS).any()
    unit = clock.time_unit or format.time_unit or ("days" if is_days else "")
    factors = np.full(len(numbers), _MICROSECONDS.get(unit, np.nan))
    if not clock.time_unit:
        factors[numbers >= 5e8] = np.nan
        for factor in (1e6, 1e3, 1, 1e-3):
            factors[(numbers * factor).between(5e14, 5e15)] = factor
    doubts["time_unit"] |= (numbers < 5e8) & (not unit)
    since_1970 = ((numbers - _SHEET_1970 * (unit == "days")) * factors).round(-3 * (unit == "days"))
    times = pd.Series(
        since_1970.where(since_1970 < 5e15).to_numpy().astype("M8[us]"), numbers.index
    )
    return _in_zone(times, "" if unit == "days" else "UTC", clock, doubts)


def _from_dates(text: pd.Series, clock: Clock, format: formats.Format, doubts: dict) -> pd.Series:
    """Parse dates in ISO's order as they are. Put others in that order, so that none is guessed."""
    times = _to_datetime(text.where(text.str.match(r"\d{4}-\d\d?-\d")), "ISO8601")
    if (text := text[times.isna()]).empty:
        return times
    is_short = text.str.match(_SHORT_DATE)
    orders = clock.shown & {"dmy", "mdy"} or set(format.date_order.split())
    order = clock.date_order or (min(orders) if len(orders) == 1 else "")
    if not order:  # A date with points has the day first.
        parts = _extract(text, _SHORT_DATE)[["a", "b"]].astype(float)
        doubts["date_order"] |= is_short & (parts["a"] != parts["b"]) & ~text.str.match(r"\d\d?\.")
    iso = text.str.replace(_SHORT_DATE, _TO_ISO.get(order, _TO_ISO["dmy"]), regex=True)
    for pattern, replacement in _REWRITES.items():
        iso = iso.str.replace(pattern, replacement, regex=True)
    dated = _to_datetime(iso.where(iso.str.match(r"\d{4}-\d\d?-\d")), "ISO8601")

    hour, start = dated.dt.hour, _extract(text, _HALF)["half"].str.lower().map({"a": 0, "p": 12})
    if clock.first_hour:
        start = start.fillna(clock.first_hour)
    elif clock.first_hour is None and "24 hours" not in clock.shown:
        is_doubtful = format.has_short_clock or {"noon", "one o'clock"} <= clock.shown
        doubts["first_hour"] |= is_short & hour.between(1, 7) & is_doubtful
    shift = (start + (hour - start) % 12 - hour).where(hour.between(1, 12))
    dated += pd.to_timedelta(shift.astype(float).fillna(0), "h")
    named = text[dated.isna() & text.str.contains(_NAMED_DATE)]
    return times.fillna(dated).fillna(_to_datetime(named, "mixed"))


def _in_zone(local: pd.Series, name: str, clock: Clock, doubts: dict) -> pd.Series:
    zone = _zone(_ZONE_NAMES.get(name.upper(), name)) or _zone(clock.timezone or "")
    times = local.dt.tz_localize(zone or UTC, ambiguous="NaT", nonexistent="NaT")
    if name and not zone:
        doubts["timezone"] |= local.notna()
    doubts["clocks change"] |= local.notna() & times.isna()
    return times.dt.tz_convert(UTC)


def _zone(name: str) -> tzinfo | None:
    """Return the zone for an offset or a place. "UTC+2" is two hours ahead, as people mean it."""
    if offset := _OFFSET.fullmatch(name):
        sign, hours, minutes = offset.groups("0")
        ahead = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-ahead if sign == "-" else ahead)
    return ZoneInfo(name) if name and name in _places() else None


def _extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    """Return the pattern's named groups. Arrow's search is several times faster than pandas'."""
    found = pa.table({"": pc.extract_regex(pa.array(text, pa.string()), pattern)}).flatten()
    return found.to_pandas().rename(columns=lambda name: name[1:]).set_axis(text.index)


def _numbers(text: pd.Series) -> pd.Series:
    is_number = text.str.fullmatch(_NUMBER) & ~text.str.fullmatch(r"(19|20)\d{12}")  # a date
    return text.where(is_number).str.replace(",", ".").astype(float)


def _to_datetime(text: pd.Series, format: str) -> pd.Series:
    times = pd.to_datetime(text, format=format, utc=True, errors="coerce")
    return times.dt.tz_localize(None).dt.as_unit("us")
