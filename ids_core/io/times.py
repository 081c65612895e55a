"""Parses the times at which flows began. What a value leaves open is decided once for a source."""

import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ids_core._utils.options import parameter
from ids_core.data.flows import Flows
from ids_core.io import formats
from ids_core.io.table import as_text, quote_values

_START = re.compile("start|first|begin|^(ts|stime)$")
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "days": 86_400e6}
_SHEET_DAYS, _SHEET_1970 = (32_874, 54_789), 25_569  # 1990 to 2050, and 1970, in a spreadsheet
_NUMBER = r"\d{1,19}([.,]\d*)?([eE]\+?\d\d?)?"
_SHORT_DATE = r"^(?P<a>\d\d?)[./-](?P<b>\d\d?)[./-](?P<c>\d{4}|\d\d)\b[ T,]*"
_NAMED_DATE = r"(?i)[a-z]{3}.*\b\d{4}\b|\d{4}.[a-z]{3}|^\d\d?[ -][a-z]{3}[ -]\d\d\b|^\d{8}T?\d{6}"
_ZONE = r":\d\d(?:[.,]\d+)?(?: ?[AaPp]\.?[Mm]\b\.?)? *(?P<zone>[A-Za-z+-].*?)??(?: \d{4})?$"
_OFFSET = re.compile(r"(?i)(?:utc|gmt|z)|(?:utc|gmt)? ?([+-])([01]?\d):?([0-5]\d)?(?:[ (\[].*)?")
# Hours from UTC. Names with several common meanings, such as CST, IST and BST, are left out.
_ZONE_NAMES = formats.pairs("""
    WET=0 WEST=1 CET=1 CEST=2 EET=2 EEST=3 MSK=3 EST=-5 EDT=-4 MST=-7 MDT=-6 PST=-8 PDT=-7 JST=9
    KST=9 HKT=8 SGT=8 AEST=10 AEDT=11 NZST=12 NZDT=13
""")
_FIRST_SURE_HOUR = 8  # On a doubtful 12-hour clock, earlier hours may be those of the afternoon.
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
                raise ValueError(f"{parameter(name)} is {value!r}: give one of {allowed}.")
        if self.timezone is not None and not _zone(str(self.timezone)):
            raise ValueError(
                f"{parameter('timezone')} is {self.timezone!r}: give a zone such as "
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
    codes, distinct = pd.factorize(text)
    parser = _Parser(flows.clock or Clock(), formats.named(flows.format), names[0], strict)
    return parser.parse(pd.Series(distinct)).take(codes).set_axis(flows.X.index)


@dataclass
class _Parser:
    clock: Clock
    format: formats.Format
    column: str
    strict: bool

    def parse(self, text: pd.Series) -> pd.Series:
        self.text, self.doubted = text, text.isin(["", "-"])
        if not self.clock.shown:  # The flows may not have come from a file.
            self.clock.observe(pa.array(text, pa.string()))
        numbers = _numbers(text).mask(text.str.fullmatch(r"(19|20)\d{12}"))
        times = pd.Series(pd.NaT, text.index, "datetime64[us, UTC]")
        times = times.fillna(self._from_numbers(numbers.dropna()))
        dates = text[numbers.isna()]
        for name, rows in dates.groupby(_extract(dates, _ZONE)["zone"].fillna("")):
            local = rows.str.replace(f" *{re.escape(name)}( \\d{{4}})?$", r"\1", regex=True)
            times = times.fillna(self._in_zone(self._from_dates(local if name else rows), name))
        is_clock = text.str.match(r"\d\d?:\d\d:")
        self._doubt(is_clock, "has no date", "Export the times with their dates, as `ra -u` does.")
        self._doubt(times.isna(), "is not a time", "Write times like 2024-03-01 10:00:00.")
        return times.mask(self.doubted)

    def _from_numbers(self, numbers: pd.Series) -> pd.Series:
        """A Unix time from 1985 to 2128 shows its unit by its size. A small number does not."""
        is_days = "not days" not in self.clock.shown and not self.format.time_unit
        unit = self.clock.time_unit or self.format.time_unit or ("days" if is_days else "")
        if unit == "days" and (self.clock.time_unit or numbers.between(*_SHEET_DAYS).any()):
            days = (numbers - _SHEET_1970).where(numbers < 1e5) * _MICROSECONDS[unit]
            return self._in_zone(_from_microseconds(days.round(-3)), "")
        factors = pd.Series(np.nan if unit in ("", "days") else _MICROSECONDS[unit], numbers.index)
        if not self.clock.time_unit:
            factors = factors.where(numbers < 5e8)
            for factor in (1e6, 1e3, 1, 1e-3):
                factors = factors.mask((numbers * factor).between(5e14, 5e15), factor)
        self._doubt(
            factors.isna() & (numbers < 5e8), "has no evident unit", option=("time_unit", "s")
        )
        return _from_microseconds(numbers * factors).dt.tz_localize(UTC)

    def _from_dates(self, text: pd.Series) -> pd.Series:
        """Rewrite dates of digits in ISO's order, which pandas parses without guessing."""
        shown, is_short = self.clock.shown, text.str.match(_SHORT_DATE)
        orders = shown & {"dmy", "mdy"} or set(self.format.date_order.split())
        order = self.clock.date_order or (min(orders) if len(orders) == 1 else None)
        if is_short.any() and not order:  # Points are written with the day first.
            parts = _extract(text, _SHORT_DATE)[["a", "b"]].astype(float)
            is_open = is_short & (parts["a"] != parts["b"]) & ~text.str.match(r"\d\d?\.")
            problem = "may have the day or the month first"
            self._doubt(is_open, problem, option=("date_order", "dmy"))
        iso = {"mdy": r"\3-\1-\2 ", "ymd": r"\1-\2-\3 "}.get(order or "", r"\3-\2-\1 ")
        rewrites = {_SHORT_DATE: iso, r"^([0-6]\d-\d\d?-\d\d? )": r"20\1", r"^([7-9]\d-)": r"19\1"}
        rewrites |= {r"^(\d{4})[./](\d\d?)[./]": r"\1-\2-", r"(:\d\d),": r"\1.", " $": ""}
        digits, half = text, _extract(text, r"(?i)\d ?(?P<half>[ap])\.?m\.?$")["half"].str.lower()
        for pattern, replacement in (rewrites | {r"(?i) ?[ap]\.?m\.?$": ""}).items():
            digits = digits.str.replace(pattern, replacement, regex=True)
        times = _to_datetime(digits.where(digits.str.match(r"\d{4}-\d\d?-\d")), "ISO8601")
        hour, first_hour = times.dt.hour, half.map({"a": 0, "p": 12})
        if self.clock.first_hour:
            first_hour = first_hour.fillna(self.clock.first_hour)
        elif self.clock.first_hour is None and "24 hours" not in shown:
            is_doubtful = self.format.has_short_clock or {"noon", "one o'clock"} <= shown
            problem = "may be in the afternoon: no hour is above 12, and none has AM or PM"
            early = is_short & hour.between(1, _FIRST_SURE_HOUR - 1) & is_doubtful
            self._doubt(early, problem, option=("first_hour", _FIRST_SURE_HOUR))
        shift = (first_hour + (hour - first_hour) % 12 - hour).where(hour.between(1, 12))
        times += pd.to_timedelta(shift.astype(float).fillna(0), "h")
        rest = text[times.isna()]
        return times.fillna(_to_datetime(rest[rest.str.contains(_NAMED_DATE)], "mixed"))

    def _in_zone(self, local: pd.Series, name: str) -> pd.Series:
        hours = _ZONE_NAMES.get(name.upper())
        zone = timezone(timedelta(hours=int(hours))) if hours else _zone(name)
        if not (zone := zone or _zone(self.clock.timezone or "")) and name:
            problem = "has a zone whose name is ambiguous"
            self._doubt(local.notna(), problem, option=("timezone", "Europe/London"))
        times = local.dt.tz_localize(zone or UTC, ambiguous="NaT", nonexistent="NaT")
        problem = "is in the hour in which the clocks change"
        self._doubt(local.notna() & times.isna(), problem, "Export the times in UTC.")
        return times.dt.tz_convert(UTC)

    def _doubt(self, rows: pd.Series, problem: str, fix: str = "", option: tuple = ()) -> None:
        """Leave these rows without a time, and say why, unless they are in doubt already."""
        rows = rows.reindex(self.text.index, fill_value=False).astype(bool) & ~self.doubted
        if not rows.any():
            return
        self.doubted |= rows
        fix = fix or f"Pass {parameter(option[0])}, such as {parameter(*option)}."
        message = f"In column {self.column!r}, {quote_values(self.text[rows][:1])} {problem}"
        if self.strict and option:
            raise ValueError(f"{message}. {fix}")
        if problem not in self.clock.warned:
            self.clock.warned.add(problem)
            warnings.warn(f"{message}, so such flows have no time. {fix}", stacklevel=2)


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
    return text.where(text.str.fullmatch(_NUMBER)).str.replace(",", ".").astype(float)


def _from_microseconds(numbers: pd.Series) -> pd.Series:
    return pd.Series(
        numbers.where(numbers < 5e15).round().to_numpy().astype("M8[us]"), numbers.index
    )


def _to_datetime(text: pd.Series, format: str) -> pd.Series:
    times = pd.to_datetime(text, format=format, utc=True, errors="coerce")
    return times.dt.tz_localize(None).dt.as_unit("us")
