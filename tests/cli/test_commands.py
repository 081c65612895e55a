import io
import json
import os
import re
import shlex
import shutil
import sys
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

from ids_core import Detector, __version__, read_flows
from ids_core.cli import arguments
from ids_core.detector.classifiers import CLASSIFIERS
from tools.captures import SCANNER, TARGET, write_capture

ROOT = Path(__file__).parents[2]
COMMANDS = ("train", "detect", "suggest", "adapt")


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_train_writes_a_model_and_a_report_that_names_the_command(run, here, logs):
    (here / "few.log").write_text(logs.text(logs.make(150, 50, 2)))
    status, out, err = run("train few.log --method elm --false-alarms 5%")
    assert (status, out) == (0, "")
    assert "ELM caught 100.0% of the test attacks" in err
    assert Detector.load("few.ids").false_alarm_rate == 0.05
    report = (here / "few-report.html").read_text()
    assert "ids-core detect few.ids new.csv" in report
    assert "--split time" in report
    assert "SPLIT=" not in report


def test_without_the_report_extra_the_model_is_saved_and_the_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    status, _, err = run("train conn.log --method elm --novelty-share 0 --model m.ids --out m.html")
    assert status == 0
    assert re.search("No report will be written.*report extra.*pip install", err)
    assert Detector.load("m.ids").novelty_ is None
    assert not Path("m.html").exists()


def test_detect_gives_the_verdicts_of_predict_and_keeps_messages_off_them(run):
    status, out, err = run("detect conn.ids new.log")
    expected = Detector.load("conn.ids").predict(read_flows("new.log"))
    written = pd.read_csv(io.StringIO(out))
    assert status == 0
    assert written["score"].tolist() == expected["score"].round(6).tolist()
    assert written["prediction"].tolist() == expected["prediction"].tolist()
    assert f"{expected['alert'].sum()} of 200 flows raised an alert." in err
    rate = Detector.load("conn.ids").false_alarm_rate_  # the classes are far apart, so under 2%
    assert f"would raise about {200 * rate:.0f} by chance" in err
    assert "No drift" in err

    assert run("detect conn.ids new.log --out verdicts.csv")[:2] == (0, "")
    assert Path("verdicts.csv").read_text() == out
    alerts = pd.read_csv(io.StringIO(run("detect conn.ids new.log --alerts-only").out))
    assert alerts["row"].tolist() == written["row"][written["alert"]].tolist()


@pytest.mark.parametrize("broken", ["cut\tshort", "x\t" * 12 + "x"])
def test_a_broken_line_is_named_and_costs_no_other_verdict(run, broken):
    clean, lines = run("detect conn.ids new.log"), Path("new.log").read_text().splitlines()
    Path("bad.log").write_text("\n".join([*lines[:7], broken, *lines[7:]]) + "\n")
    status, out, err = run("detect conn.ids bad.log")
    assert (status, out) == (3, clean.out)
    assert re.search(r"Skipped bad\.log: line 8\b.*\n.*no verdict: 1\n", err)
    assert run("train bad.log --assume-normal").status == 1

    Path("bad.log").write_text("\n".join([*lines, *[broken] * 201]) + "\n")
    status, _, err = run("detect conn.ids bad.log --out v.csv")
    assert (status, "201 of 401" in err, Path("v.csv").exists()) == (1, True, False)


def test_groups_wait_for_the_option_that_settles_a_files_times(run, logs):
    times = [f"0{day}/03/2024 10:00:00" for day in (4, 5, 6)]
    logs.make(0, 3, 1).assign(ts=times).to_csv("days.csv", index=False)
    status, _, err = run("detect conn.ids days.csv --group")
    assert (status, "--date-order" in err) == (1, True)
    out = run("detect conn.ids days.csv --group --date-order dmy --timezone Europe/Prague").out
    starts = pd.read_csv(io.StringIO(out))["start"].str[:16].tolist()
    assert starts == [f"2024-03-0{day}T09:00" for day in (4, 5, 6)]


def test_an_alert_has_its_flows_fields_under_the_names_of_ecs(run):
    run("detect conn.ids new.log --alerts-only --out alerts.jsonl")
    [alert] = [
        r for r in records(Path("alerts.jsonl").read_text()) if r["event"]["sequence"] == 151
    ]
    assert 0.5 < alert["event"].pop("risk_score") <= 1
    assert alert == {
        "ecs": {"version": "8.17.0"},
        "@timestamp": "2024-03-01T10:10:00.000000Z",
        "event": {
            "kind": "alert",
            "category": ["intrusion_detection"],
            "sequence": 151,
            "reason": "classifier",
        },
        "rule": {"name": "scan"},
        "source": {"ip": "203.0.113.66", "port": 40150},
        "destination": {"ip": "198.51.100.1", "port": 1},
        "network": {"transport": "tcp"},
        "ids_core": {
            "input": {"uid": "C150"},
            "features": {"orig_bytes": 0, "conn_state": "REJ"},
            "version": 1,
        },
    }


@pytest.mark.parametrize("options", ["", "--window 1s"])
def test_a_field_has_one_type_on_every_line(run, logs, options):
    table = logs.make(20, 5, 1)
    table["orig_bytes"] = [*table["orig_bytes"][:20], 0, 0.5, "-inf", 1, 2]
    table.loc[23:, "conn_state"] = ["7", "-"]
    Path("odd.log").write_text(logs.text(table))
    types = defaultdict(set)

    def visit(path, value):
        types[path].add(type(value))
        for name, part in value.items() if isinstance(value, dict) else ():
            visit(f"{path}.{name}", part)

    for record in records(run(f"detect conn.ids odd.log --format jsonl {options}").out):
        visit("", record)
    assert types[".ids_core.features.orig_bytes"] == {float, type(None)}
    assert {path: own for path, own in types.items() if len(own - {type(None)}) > 1} == {}


def test_a_scan_of_10_000_flows_is_one_line(run, logs):
    Path("scan.log").write_text(logs.text(logs.make(0, 10_000, 3)))
    _, out, err = run("detect conn.ids scan.log --group --format jsonl")
    [group] = records(out)
    assert (group["source"], group["destination"]) == ({"ip": SCANNER}, {"ip": "198.51.100.1"})
    assert group["event"]["start"] == "2024-03-01T10:10:00.000000Z"
    assert group["event"]["end"] == "2024-03-01T10:11:40.000000Z"
    assert (group["ids_core"]["flows"], group["ids_core"]["destination_ports"]) == (10_000, 10_000)
    assert "The alerts form 1 group." in err
    table = pd.read_csv(io.StringIO(run("detect conn.ids scan.log --window 1m").out))
    assert table["flows"].tolist() == [6000, 4000]


@pytest.mark.parametrize("options", ["", "--format jsonl", "--group", "--group --format jsonl"])
def test_text_from_a_flow_neither_controls_the_terminal_nor_becomes_a_formula(run, logs, options):
    text = '=cmd|"\x1b[2J\x9b\u202e\n{}'
    logs.make(0, 1, 0).assign(**{"id.orig_h": text}).to_csv("odd.csv", index=False)
    _, out, err = run(f"detect conn.ids odd.csv {options}")
    assert (out + err).replace("\n", "").isprintable()
    if "jsonl" in options:
        assert [line["source"]["address"] for line in records(out)] == [text]
    else:
        [line] = pd.read_csv(io.StringIO(out)).to_numpy().tolist()
        assert r"""'=cmd|"\x1b[2J\x9b\u202e\n{}""" in line


def test_changed_flows_give_the_warnings_and_the_next_step(run, logs):
    changed = logs.make(300, 0, 4).assign(proto="udp")
    Path("late.log").write_text(logs.text(changed.assign(duration=changed["duration"] * 1e6)))
    status, _, err = run("detect conn.ids late.log --out /dev/null")
    assert status == 0
    assert re.search("Warning: .*'duration'.*unit", err)
    assert re.search("Warning: .*drifted.*'proto'", err)
    assert "ids-core suggest conn.ids late.log" in err


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "exit status"),
        ("detect conn.ids", 2, "required: DATA"),
        ("detect conn.ids new.log --window 0s", 2, "length of time"),
        ("train conn.log --false-alarms 5", 2, "0.01 or 1%"),
        ("train conn.log --seed -1", 2, "whole number"),
        ("train absent.csv", 1, "absent.csv: there is no such file"),
        ("train conn.log", 1, "conn.ids exists. To replace it, name it with --model conn.ids"),
        ("train new.log --no-report", 1, "--label .* --assume-normal"),
        ("train conn.log --model m --compare svm", 1, "must be one of leaf-elm"),
        ("train conn.log --model new.log", 1, "is not a model file"),
        ("train conn.log --model m.ids --out m.ids", 1, "would replace"),
        ("train conn.log --model m --test new.log --out new.log", 1, "would replace"),
        ("train conn.log --model /dev/null", 1, "must be a file"),
        ("detect new.log conn.log", 1, "not an ids-core model"),
        ("detect conn.ids conn.ids --out v.csv", 1, "conn.ids: "),
        ("detect conn.ids new.log --out ./new.log", 1, "would replace"),
        ("detect conn.ids new.log --out conn.ids", 1, "would replace"),
        ("detect conn.ids conn.log new.log --out new.log", 1, "would replace"),
        ("detect conn.ids . --out new.log", 1, "would replace"),
        ("detect conn.ids new.log -", 1, "together with other files"),
        ("detect conn.ids new.log --out new.log/x.csv", 1, "cannot be written"),
        ("detect conn.ids old.csv", 1, "trained on flows from zeek"),
        ("detect conn.ids bare.csv", 1, "Pass --names, or add a header"),
        ("train bare.csv --names a,b,c --label c", 1, "Pass --normal, the label of benign"),
    ],
)
def test_a_refusal_gives_its_status_and_changes_no_file(run, here, line, status, message):
    Path("old.csv").write_text("a,b\n1,2\n")
    Path("bare.csv").write_text("1,2,red\n3,4,blue\n")
    before = contents(here)
    result = run(line)
    assert (result.status, result.out) == (status, "")
    assert re.search(message, result.err)
    assert contents(here) == before


def test_an_output_replaces_its_own_kind_and_no_other(run, here, logs):
    Path("few.log").write_text(logs.text(logs.make(150, 50, 2)))
    train = "train few.log --method elm --novelty-share 0"
    assert run(train).status == run("suggest few.ids new.log --out empty.csv").status == 0
    verdicts = {"v.csv": "", "g.csv": "--group", "v.jsonl": "", "g.jsonl": "--group"}
    for name, options in verdicts.items():
        assert run(f"detect conn.ids new.log --out {name} {options}").status == 0
    pd.read_csv("empty.csv").assign(label="normal").to_csv("filled.csv", index=False)
    shutil.copy("filled.csv", "spare.csv")
    shutil.copy("new.log", "flows.ids")
    own_kind = {
        f"{train} --no-report --model": {"few.ids"},
        f"{train} --model m.ids --out": {"few-report.html"},
        "detect conn.ids new.log --out": set(verdicts),
        "suggest conn.ids new.log --out": {"empty.csv"},
        "adapt conn.ids new.log --labels spare.csv --model": {"few.ids"},
    }
    before, names = (
        contents(here),
        {"conn.log", "flows.ids", "filled.csv"}.union(*own_kind.values()),
    )
    for line, own in own_kind.items():
        for name in names - own:
            assert re.search(f"{name} exists and is not", run(f"{line} {name}").err), line
    assert contents(here) == before
    for line, own in reversed(own_kind.items()):
        for name in own:
            Path(name).write_bytes(before[here / name])
            Path(name).chmod(0o600)
            assert run(f"{line} {name}").status == 0
            assert Path(name).stat().st_mode & 0o777 == 0o600


def test_no_old_report_stays_beside_a_new_model(run, here):
    Path("other.html").write_text("<!doctype html><title>Detector report for other.csv</title>")
    train = "train conn.log --method elm --novelty-share 0 --model conn.ids"
    steps = {"": ["conn-report"], "--seed 1 --out mine.html": ["mine"], "--no-report": []}
    for options, reports in steps.items():
        assert run(f"{train} {options}").status == 0
        assert sorted(path.stem for path in here.glob("*.html")) == [*reports, "other"]


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/fd holds links only on Linux")
def test_an_open_descriptor_is_written_to_unless_it_is_an_input(run):
    with Path("new.log").open("ab") as input, Path("out.csv").open("ab") as other:
        assert "is an input" in run(f"detect conn.ids new.log --out /dev/fd/{input.fileno()}").err
        assert run(f"detect conn.ids new.log --out /dev/fd/{other.fileno()}").status == 0
        assert os.fstat(other.fileno()).st_size == Path("out.csv").stat().st_size > 0


def test_a_quiet_capture_trains_a_detector_that_finds_a_scan_and_refuses_zeek(run):
    if not find_spec("nfstream"):
        pytest.skip("needs the pcap extra")
    write_capture("quiet.pcap", 300)
    write_capture("scan.pcapng", 100, n_scan=200, seed=1)
    assert run("train quiet.pcap --assume-normal --no-report --false-alarms 2%").status == 0
    groups = records(run("detect quiet.ids scan.pcapng --group --format jsonl").out)
    [scan] = [group for group in groups if group["source"]["ip"] == SCANNER]
    assert (scan["destination"]["ip"], scan["rule"]["name"]) == (TARGET, "anomaly")
    assert scan["ids_core"]["destination_ports"] == 200
    assert scan["ids_core"]["features"]
    assert sum(group["ids_core"]["flows"] for group in groups) < 210

    status, out, err = run("detect quiet.ids new.log")
    assert (status, out) == (1, "")
    assert "trained on flows from nfstream, but these are from zeek" in err


def test_two_rounds_of_labels_teach_a_detector_new_normal_traffic(run, logs):
    # Empty requests were scans in training. Here they are a monitor's, and scans look different.
    monitor = logs.make(200, 100, 5).assign(label="normal")
    floods = logs.make(50, 0, 6).assign(orig_pkts=5000, orig_bytes=10**6, label="flood")
    truth = pd.concat([monitor, floods], ignore_index=True)
    Path("pool.log").write_text(logs.text(truth.drop(columns="label")))

    def label(name):
        table = pd.read_csv(name, dtype=str)
        table["label"] = truth["label"][table["row"].astype(int) - 1].to_numpy()
        table.to_csv(name, index=False)
        return set(table["row"])

    status, out, err = run("suggest conn.ids pool.log -n 12")
    assert (status, out) == (0, "")
    assert "ids-core adapt conn.ids pool.log --labels pool-to-label.csv" in err
    assert "No flow has a label" in run("adapt conn.ids pool.log --labels pool-to-label.csv").err
    first = label("pool-to-label.csv")
    assert run("suggest conn.ids pool.log -n 8 --labels pool-to-label.csv --out more.csv")[0] == 0
    assert len(first | label("more.csv")) == 20
    labels = "--labels pool-to-label.csv --labels more.csv"
    assert "would replace" in run(f"adapt conn.ids pool.log {labels} --model conn.ids").err
    status, out, err = run("adapt conn.ids pool.log --labels pool-to-label.csv more.csv")
    assert (status, out, "Labels used: 20" in err) == (0, "", True)

    _, out, err = run("detect pool-adapted.ids pool.log --alerts-only --format jsonl")
    assert "the number that chance would raise is unknown" in err
    alerts = {alert["event"]["sequence"]: alert for alert in records(out)}
    # A false alarm that is unlike every labelled flow keeps its verdict.
    _, out, _ = run("detect conn.ids pool.log --alerts-only --format jsonl")
    before = {alert["event"]["sequence"] for alert in records(out)}
    assert set(range(201, 301)) <= before
    assert len(left := set(alerts) - set(range(301, 351))) <= 3 and left <= before
    floods = [alerts[row]["ids_core"]["features"] for row in range(301, 351)]
    assert all({"orig_pkts", "orig_bytes"} & set(features) for features in floods)


def test_the_version_and_the_methods_are_those_of_the_package(run):
    assert run("--version") == (0, f"ids-core {__version__}\n", "")
    assert set(arguments.METHODS) == set(CLASSIFIERS)
    assert arguments.METHODS[0] == Detector().model


def test_the_documented_commands_parse_and_name_every_option(run):
    pages = "".join(
        path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    )
    helps = "".join(run(f"{name} --help").out for name in ("", *COMMANDS))
    lines = re.findall(r"(?:^ *|\| )ids-core ([a-z]+ [^#|>\n]*)", pages + helps, re.M)
    assert {arguments.parse_arguments(shlex.split(line)).command for line in lines} == set(COMMANDS)
    manual = (ROOT / "docs/command.md").read_text("utf-8")
    assert [flag for flag in re.findall(r"--[a-z-]+", helps) if flag not in manual] == []
