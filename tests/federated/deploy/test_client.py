"""The parties' and the aggregator's programs, joined by a transport in memory that can fail."""

import json
import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

pytest.importorskip("tenseal")
pytest.importorskip("ids_core.federated.deploy.flower")

from ids_core import Detector, read_flows, simulate_dataset
from ids_core.detector.model_file import load_model, save_model
from ids_core.federated import as_detector, fit_detectors, fit_fltrelm, fit_pooled, share_trees
from ids_core.federated.__main__ import main
from ids_core.federated.deploy import aggregator, client
from ids_core.federated.deploy.client import PartyClient
from ids_core.federated.deploy.files import make_cloud
from ids_core.federated.deploy.flower import write_request
from ids_core.federated.protocol import Plan, Request


class FakeTransport:
    def __init__(self, root, method="fltrelm"):
        self.clients = {
            name: PartyClient(root / name, root / name / "flows.csv", method) for name in "abc"
        }
        self.connected, self.silent, self.replies = set("abc"), set(), {}

    def online(self):
        return set(self.connected)

    def send(self, name, frames):
        self.replies[name] = None if name in self.silent else self.clients[name].answer(frames)
        return name

    def receive(self, message_id):
        return self.replies[message_id]


@pytest.fixture(autouse=True)
def no_connections(monkeypatch):
    """Even if a check fails, no test here can open a connection or change a signal handler."""
    monkeypatch.setattr(aggregator, "superlink", None)
    monkeypatch.setattr(client, "supernode", None)
    monkeypatch.setattr(client, "check_clock", lambda *_: None)
    monkeypatch.setattr(client, "is_listening", None)
    monkeypatch.setattr("ids_core.federated.__main__.exit_on_signals", lambda: None)
    monkeypatch.setattr("ids_core.federated.deploy.aggregator.POLL_SECONDS", 0)
    monkeypatch.setattr(client, "POLL_SECONDS", 0)


def run(root, transport, options="--rounds 2"):
    """Run the `aggregate` command over `transport`, and return its report."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aggregator, "superlink", lambda *_: nullcontext(transport))
        main(["aggregate", str(root / "aggregator"), *f"--wait 0 --timeout 0 {options}".split()])
    return json.loads((root / "aggregator" / "report.json").read_text())


def in_process(root, names="abc"):
    flows = [read_flows(root / name / "flows.csv") for name in names]
    return load_model(root / "public" / "cloud.ids"), [(own.X, own.y) for own in flows]


def weights(path):
    return load_model(path)[-1].coef_


def test_a_second_run_goes_on_from_the_shared_models_of_the_first(root):
    run(root, FakeTransport(root))
    for name in "abc":
        (root / name / "shared.ids").replace(root / name / "cloud.ids")
    first = (root / "c" / "personal.ids").read_bytes()
    run(root, FakeTransport(root), "--rounds 1")
    assert (root / "c" / "personal-earlier.ids").read_bytes() == first
    expected = fit_fltrelm(*in_process(root), rounds=3)
    assert np.array_equal(weights(root / "a" / "shared.ids"), expected.cloud[-1].coef_)
    assert np.array_equal(weights(root / "c" / "personal.ids"), expected.personal[2][-1].coef_)


def test_pooling_takes_one_round_and_includes_the_public_rows(root):
    [only_round] = run(root, FakeTransport(root, "pooled"), "--method pooled")["rounds"]
    assert only_round["senders"] == ["a", "b", "c"]
    expected = fit_pooled(*in_process(root), warm_start=True)
    assert np.array_equal(weights(root / "b" / "shared.ids"), expected[-1].coef_)


@pytest.mark.filterwarnings("ignore::ids_core.detector.threshold.ThresholdWarning")
def test_parties_without_public_flows_end_with_the_detectors_of_one_process(root, monkeypatch):
    monkeypatch.chdir(root)
    for name in "abc":
        main(["trees", name, f"{name}/flows.csv", "--n-trees", "3"])
    main(["merge", "a", *(f"{name}/trees.ids" for name in "abc")])
    for name in "bc":
        shutil.copy("a/cloud.ids", name)
    transport = FakeTransport(root, "pooled")
    run(root, transport, "--method pooled")
    transport.clients["b"].save_detector(0.03)

    flows = [read_flows(f"{name}/flows.csv") for name in "abc"]
    cloud = share_trees([(own.X, own.y) for own in flows], n_trees=3)
    expected, saved = fit_detectors(cloud, flows, 0.03)[1], Detector.load("b/detector.ids")
    assert saved.threshold_ == pytest.approx(expected.threshold_)
    assert_frame_equal(saved.predict(flows[0]), expected.predict(flows[0]))
    assert not hasattr(saved.model_.source.estimator, "gram_")  # the other parties' sums


def test_a_stored_model_gets_a_threshold_on_new_flows_or_none(root, monkeypatch, capsys):
    monkeypatch.chdir(root)
    command = ["detector", "a", "--model", "a/cloud.ids"]
    main([*command[:2], "b/flows.csv", *command[2:], "--false-alarms", "3.8%"])
    assert "a threshold for 3.8% false alarms" in capsys.readouterr().out
    expected = as_detector(load_model("a/cloud.ids"), read_flows("b/flows.csv"), 0.038)
    assert Detector.load("a/detector.ids").threshold_ == expected.threshold_
    main(command)
    assert "promises no false-alarm rate" in capsys.readouterr().out
    assert Detector.load("a/detector.ids").threshold_ == 0.5
    assert Detector.load("a/detector-earlier.ids").threshold_ == expected.threshold_


def test_a_file_is_summed_in_chunks(root):
    whole, chunked = (
        PartyClient(root / "a", root / "a" / "flows.csv", "fltrelm", chunk_rows=n).party.sums
        for n in (1000, 70)
    )
    assert chunked.gram == pytest.approx(whole.gram)
    assert chunked.counts.tolist() == whole.counts.tolist()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda fake: fake.connected.remove("b"), "It did not connect"),
        (lambda fake: fake.silent.add("b"), "It did not answer"),
        (lambda fake: setattr(fake.clients["b"], "method", "pooled"), "It refused"),
    ],
)
def test_a_lost_party_is_named_and_the_quorum_decides(root, fault, reason, capsys):
    transport = FakeTransport(root)
    fault(transport)
    with pytest.raises(SystemExit, match=f"^error: Lost b. {reason}.* below the quorum of 3"):
        run(root, transport)
    assert not list(root.glob("*/personal.ids"))
    report = run(root, transport, "--rounds 2 --quorum 2")
    assert f"Lost b. {reason}" in capsys.readouterr().out
    assert (report["finished"], list(report["lost"])) == (["a", "c"], ["b"])
    assert report["lost"]["b"].startswith(reason)
    expected = fit_fltrelm(*in_process(root, "ac"), rounds=2)
    assert np.array_equal(weights(root / "c" / "personal.ids"), expected.personal[1][-1].coef_)


def join(root, monkeypatch, answer_if_asked):
    """Run the `join` command with an aggregator that is found once, and then no longer listens."""
    listening = iter([True])
    monkeypatch.setattr(client, "is_listening", lambda *_: next(listening, False))
    monkeypatch.setattr(
        client, "supernode", lambda _, __, answer: nullcontext(lambda: answer_if_asked(answer))
    )
    main(["join", str(root / "a"), str(root / "a" / "flows.csv")])


def test_a_party_exits_normally_after_the_final_request(root, monkeypatch):
    final = write_request(Request(Plan("fltrelm", 3), 0, None, final=True), "a")
    join(root, monkeypatch, lambda answer: answer(final))
    assert (root / "a" / "personal.ids").exists()
    assert Detector.load(root / "a" / "detector.ids").held_out_["normal_rows"] > 50


def test_a_party_gives_up_on_an_aggregator_that_has_stopped(root, monkeypatch):
    monkeypatch.setattr(client, "PROBE_SECONDS", 0)
    with pytest.raises(SystemExit, match="has stopped, and no model was saved"):
        join(root, monkeypatch, lambda answer: None)


def test_a_long_step_is_not_taken_for_the_aggregators_silence(root, monkeypatch):
    clock, plan = [0.0], Plan("fltrelm", 3)
    fake_time = SimpleNamespace(monotonic=lambda: clock[0], sleep=lambda _: None)
    monkeypatch.setattr(client, "time", fake_time)
    requests = (write_request(Request(plan, 0, None, final), "a") for final in (False, True))

    def answer_in_an_hour(answer):
        answer(next(requests))
        clock[0] += 3600

    monkeypatch.setattr(PartyClient, "save_detector", lambda *_: None)
    join(root, monkeypatch, answer_in_an_hour)  # its one probe, between the two steps, fails
    assert (root / "a" / "personal.ids").exists()


def test_a_party_with_another_encoder_is_refused(root):
    model = load_model(root / "b" / "cloud.ids")
    model[0].scales_[0, 1] *= 2
    save_model(model, root / "b" / "cloud.ids", keep_sums=True)
    with pytest.raises(SystemExit, match=r"from b .* share one cloud model"):
        run(root, FakeTransport(root))


@pytest.mark.parametrize(
    ("fault", "command", "cause"),
    [
        (("keys/secret.key", "aggregator/public.key"), "aggregate aggregator", "the secret key"),
        (("keys/secret.key", "aggregator"), "aggregate aggregator", "holds the secret key"),
        (("a/identity.pub", "aggregator/parties/d.pub"), "aggregate aggregator", "repeats"),
        (("a/tls.crt", "aggregator/parties/d.pub"), "aggregate aggregator", "not an ECDSA"),
        (None, "aggregate aggregator --quorum 1", "from 2 to the 3 parties"),
        (None, "aggregate aggregator --rounds 0", "rounds must be"),
        (None, "aggregate a", "lacks public.key, tls.key"),
        (("keys/public.key", "a/secret.key"), "join a a/flows.csv", "only the public key"),
        (None, "join a a/missing.csv", "missing.csv"),
        (None, "join a a/flows.csv --aggregator 127.0.0.1", "HOST:PORT"),
        (None, "merge a b/cloud.ids", "holds no party's trees"),
        (None, "detector a a/flows.csv", "no model file at a/personal.ids"),
        (("a/flows.csv", "a/personal.ids"), "join a a/flows.csv", "is not a model file"),
        (("a/flows.csv", "a/cloud.ids"), "cloud a a/flows.csv", "is not a model file"),
        (("a/flows.csv", "aggregator/report.json"), "aggregate aggregator", "is not a federation"),
        (None, "key keys", "secret.key exists"),
        (None, "identity a", "identity exists"),
        (None, "tls aggregator", "tls.crt exists"),
    ],
)
def test_a_users_mistake_gives_a_one_line_error(root, monkeypatch, fault, command, cause):
    monkeypatch.chdir(root)
    if fault:
        shutil.copy(*fault)
    with pytest.raises(SystemExit, match=f"^error: .*{cause}"):
        main(command.split())


def test_a_class_that_only_parties_have_is_declared_with_the_cloud_model(root, monkeypatch):
    monkeypatch.chdir(root)
    flows = read_flows("a/flows.csv")
    X = flows.X[["duration", "service"]]
    X.assign(label=flows.y).to_csv("public.csv", index=False)
    X.assign(label=flows.y.replace("dos", "zombie")).to_csv("own.csv", index=False)
    main(["cloud", "a", "public.csv", "--n-hidden", "10"])
    with pytest.raises(ValueError, match=r"own.csv: y has \['zombie'\]"):
        PartyClient(root / "a", root / "own.csv", "fltrelm")
    main(["cloud", "a", "public.csv", "--n-hidden", "10", "--classes", "Zombie"])
    counts = PartyClient(root / "a", root / "own.csv", "fltrelm").party.sums.counts
    assert counts[-1] == (flows.y == "dos").sum()


def test_the_cloud_and_a_party_leave_out_undetermined_flows(root, capsys):
    day, data = simulate_dataset("luflow", "2021-01-05", 200), root / "a" / "day.csv"
    # With the outliers first, the first chunks hold nothing else.
    table = day.X.assign(label=day.attack).sort_values("label", ascending=False)
    table.to_csv(data, index=False)
    make_cloud(root / "a", data, n_hidden=10)
    assert list(load_model(root / "a" / "cloud.ids").classes_) == ["malicious", "normal"]
    PartyClient(root / "a", data, "fltrelm", chunk_rows=30)
    printed = capsys.readouterr().out
    assert "read 126 flows" in printed and printed.count("left out 74 undetermined flows") == 2

    table.head(74).to_csv(data, index=False)
    with pytest.raises(ValueError, match="nothing to train on"):
        PartyClient(root / "a", data, "fltrelm")
    with pytest.raises(ValueError, match="nothing to train on"):
        make_cloud(root / "a", data, n_hidden=10)
