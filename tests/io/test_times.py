"""One parser of times, which decides once for a source and names what it cannot decide."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ids_core import iter_flows, read_flows
from ids_core.io.times import start_times

pytestmark = pytest.mark.filterwarnings("error")
TEN = "2024-03-01 10:00"
CIC = "Flow Duration,Total Fwd Packets,Flow IAT Mean,Timestamp\n"


def table(*times, header="a,b,c,timestamp\n"):
    return header + "".join(f'1,2,3,"{time}"\n' for time in times)


def utc(*times):
    return [pd.Timestamp(time, tz="UTC") for time in times]


SAME_MOMENT = {
    "unix": "1709287200|1709287200000|1709287200000000000|1709287200,0|1.7092872e+09",
    "iso": "2024-03-01T10:00:00Z|2024/03/01T10:00:00|2024-03-01 10:00:00,000|20240301100000",
    "offsets": "2024-03-01T11:00:00+0100|2024-03-01 05:00 -05:00|2024-03-01 15:30:00.0+05:30",
    "offsets from UTC": "2024-03-01 11:00:00 GMT+1|2024-03-01 12:00:00 UTC+02:00",
    "zones": "2024-03-01 11:00 CET|2024-03-01 02:00:00 PST|2024-03-01 19:00 Asia/Tokyo",
    "months": "Mar 1 2024 10:00|01-Mar-24 10:00|Fri Mar  1 11:00:00 CET 2024|1 March 2024 10:00 AM",
    "points": "01.03.2024 10:00|1.3.24 10:00:00",
    "a spreadsheet's days": "45352.416666666664",
}


@pytest.mark.parametrize("written", SAME_MOMENT.values(), ids=SAME_MOMENT)
def test_spellings_of_one_moment(written, read):
    times = written.split("|")
    assert start_times(read(table(*times))).tolist() == utc(TEN) * len(times)


@pytest.mark.parametrize(
    ("written", "options", "expected"),
    [
        (["01/03/2024 10:00", "13/03/2024 10:00"], {}, [TEN, "2024-03-13 10:00"]),
        (["3/1/24 10:00", "3/13/24 1:05 PM"], {}, [TEN, "2024-03-13 13:05"]),
        (
            ["3/3/2024 12:10:00 AM", "3/3/2024 12:10 pm"],
            {},
            ["2024-03-03 00:10", "2024-03-03 12:10"],
        ),
        (["03/01/2024 10:00"], {"date_order": "mdy"}, [TEN]),
        (["24/03/01 10:00"], {"date_order": "ymd"}, [TEN]),
        (["2024-03-01 11:00", "2024-07-01 12:00"], {"timezone": "CET"}, [TEN, "2024-07-01 10:00"]),
        (["2024-03-01 12:00", "1709287200", f"{TEN}Z"], {"timezone": "+02:00"}, [TEN] * 3),
        (["2024-03-01 04:00 CST"], {"timezone": "America/Chicago"}, [TEN]),
        (["1500", "-"], {"time_unit": "ms"}, ["1970-01-01 00:00:01.5", None]),
    ],
)
def test_what_the_file_or_an_option_settles(written, options, expected, read):
    assert start_times(read(table(*written), **options)).tolist() == utc(*expected)


@pytest.mark.parametrize(
    ("written", "option"),
    [
        (["04/03/2024 10:00"], "date_order"),
        (["13/03/2024 10:00", "03/13/2024 10:00"], "date_order"),
        (["2024-03-01 04:00 CST"], "timezone"),
        (["100.5", "45352"], "time_unit"),
        (["13/03/2024 1:00", "13/03/2024 12:00"], "first_hour"),
    ],
)
def test_a_doubt_names_its_option_once(written, option, read):
    flows = read(table(*written))
    with pytest.raises(ValueError, match=f"'{written[0]}' .*{option}"):
        start_times(flows, strict=True)
    with pytest.warns(UserWarning, match=option) as caught:
        assert pd.isna(start_times(flows)[0]) and pd.isna(start_times(flows)[0])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("22:13:20.000000", "has no date"),
        ("soon", "is not a time"),
        ("9" * 400, "is not a time"),
        ("2024-10-27 02:30", "clocks change"),
    ],
)
def test_no_time_is_dropped_in_silence(written, message, read):
    with pytest.warns(UserWarning, match=message):
        times = start_times(read(table(written, f"{TEN}Z"), timezone="Europe/Prague"), strict=True)
    assert times.tolist() == utc(None, TEN)


def test_a_time_of_day_can_order_flows(read):
    assert start_times(read(table("9:00:05")), need_date=False)[0] == utc("1970-01-01 09:00:05")[0]


def test_a_late_date_settles_the_first_chunk(write, small_blocks):
    path = write(table(*["03/01/2024 10:00"] * 30, "03/13/2024 10:00"))
    assert start_times(next(iter_flows(path, chunk_rows=1))).tolist() == utc(TEN)


def test_cicflowmeters_dates_and_clock(read):
    day = table("4/7/2024 10:00", "4/7/2024 3:00", header=CIC)
    with pytest.raises(ValueError, match="may be in the afternoon"):
        start_times(read(day), strict=True)
    assert start_times(read(day, first_hour=8)).tolist() == utc(
        "2024-07-04 10:00", "2024-07-04 15:00"
    )
    assert start_times(read(day, first_hour=0))[1].hour == 3
    month_first = table("3/1/2024 10:00", "3/13/2024 15:00", header=CIC)
    assert start_times(read(month_first))[0] == utc(TEN)[0]


def test_a_sensors_clock_may_start_in_1970(read):
    flows = read("ts,uid,id.orig_h,id.resp_p,proto,conn_state\n45352.5,C1,192.0.2.1,80,tcp,S0\n")
    assert start_times(flows).tolist() == utc("1970-01-01 12:35:52.5")


@pytest.mark.parametrize(
    "option", [{"timezone": "Mars"}, {"date_order": "d"}, {"first_hour": 13}, {"time_unit": "h"}]
)
def test_a_bad_option(option, read):
    with pytest.raises(ValueError, match=next(iter(option))):
        read(table(TEN), **option)


@settings(max_examples=20)
@given(
    seconds=st.lists(st.integers(10**9, 2 * 10**9), min_size=1, max_size=5),
    layout=st.sampled_from(["%d/%m/%Y %I:%M:%S %p %z", "%Y-%m-%dT%X%z", "%d %b %Y %X UTC%z"]),
    zone=st.sampled_from(["Asia/Kathmandu", "America/St_Johns", "Europe/London"]),
)
def test_what_strftime_writes_reads_back(seconds, layout, zone):
    times = pd.Series(pd.to_datetime(seconds, unit="s", utc=True))
    frame = pd.DataFrame({"a": 1, "time": times.dt.tz_convert(zone).dt.strftime(layout)})
    assert start_times(read_flows(frame, date_order="dmy")).tolist() == times.tolist()
