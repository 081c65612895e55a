"""A model scores its own kind of file, although the first release read that file differently."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from ids_core import ELMClassifier, FlowEncoder, read_flows
from ids_core.detector.inputs import match_columns
from ids_core.detector.upgrade import as_in_training
from ids_core.federated import as_detector

KDD = {"wrong_fragment": [0, 1], "logged_in": [1, 0], "srv_count": [3, 9]}
CIC = {"flow_duration": [2.0, 0.5], "total_fwd_packets": [4, 3], "fwd_packets_s": [2, 6]}
CIC |= {"flow_iat_mean": [0.25, 0.125]}
# Each table has the names and values that the first release gave for its own CSV.
TABLES = {
    "renamed": KDD | {"lnum_root": [0, 7]},
    "bytes": KDD | {"protocol_type": ["b'tcp'", "b'udp'"]},
    "set aside": {"size": [1, 2], "in_if": [3, np.nan], "src_as": [64496, 64497]},
    "seconds": CIC,
    "zeek's own networks": {"conn_state": ["S0", "SF"], "missed_bytes": [0, 1], "orig_pkts": [1, 2]}
    | {"local_orig": ["-", "T"]},
    "people": {"size": [1, 2], "user": ["ann", "bob"]},
    "now the label": {"size": [1, 2], "type": ["Normal", "XSS"], "label": [0, 1]},
    "flags as symbols": {"size": [1, 2], "flags": ["1b", "1A"]},
    "gaps alone": {"size": [1, 2], "other": [np.nan, np.nan]},
}


def scored(encoder, flows):
    return encoder.transform(match_columns(as_in_training(flows, encoder), encoder.columns_))


@pytest.mark.parametrize("change", TABLES)
def test_the_model_sees_what_it_was_trained_on(change, write):
    table = pd.DataFrame(TABLES[change])
    encoder, flows = FlowEncoder().fit(table), read_flows(write(table.to_csv(index=False)))
    assert not flows.X.sort_index(axis=1).equals(
        table.sort_index(axis=1).astype(float, errors="ignore")
    )
    np.testing.assert_array_equal(scored(encoder, flows), encoder.transform(table))


def test_a_model_of_microseconds_still_gets_microseconds(write):
    flows = read_flows(write(pd.DataFrame(CIC).to_csv(index=False)))
    assert as_in_training(flows, FlowEncoder().fit(flows.X)).X["flow_duration"][0] == 2e6


@pytest.mark.parametrize(
    ("trained", "written", "seen"),
    [([2, 18], ["02", "18"], [2, 18]), ([np.nan, np.nan], ["GET", "-"], [np.nan, np.nan])],
    ids=["flags as decimal", "text in a column of gaps"],
)
def test_values_that_the_first_release_took_for_numbers(trained, written, seen, write):
    encoder = FlowEncoder().fit(pd.DataFrame({"size": [1, 2], "flags": trained}))
    flows = read_flows(write("size,flags\n" + "".join(f"1,{each}\n" for each in written)))
    np.testing.assert_array_equal(as_in_training(flows, encoder).X["flags"], seen)


def test_a_model_of_version_4_still_finds_a_column_that_is_now_an_identifier(write):
    table = pd.DataFrame({"size": [1, 2, 3], "user": ["a", "b", None]})
    encoder, flows = FlowEncoder().fit(table), read_flows(write(table.to_csv(index=False)))
    assert "user" not in flows.X
    restored = match_columns(as_in_training(flows, encoder, 4), encoder.columns_)
    np.testing.assert_array_equal(encoder.transform(restored), encoder.transform(table))


@pytest.mark.parametrize("protocols", [["TCP", "ICMP6"], [6, 58]])
def test_nfdumps_own_names_and_spellings(protocols, write):
    table = pd.DataFrame({"td": [1, 2], "pr": protocols, "flg": [".A..S.", "......"], "cl": [0, 3]})
    encoder = FlowEncoder().fit(table)
    flows = read_flows(write(table.assign(ts=1e9, sa="::1", da="::2").to_csv(index=False)))
    np.testing.assert_array_equal(scored(encoder, flows), encoder.transform(table))


@pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")
def test_an_older_federations_model_gets_a_threshold_on_todays_flows(write):
    table = pd.DataFrame({"td": np.arange(100) / 4, "pr": "TCP", "ipkt": np.arange(100) % 7})
    y = np.where(table["td"] > 15, "scan", "normal")
    model = make_pipeline(FlowEncoder(), ELMClassifier(20, random_state=0)).fit(table, y)
    flows = read_flows(write(table.assign(ts=1e9, sa="::1", da="::2", label=y).to_csv(index=False)))
    assert "td" not in flows.X
    alerts = as_detector(model, flows, 0.1).predict(flows)["alert"]
    assert alerts[y == "scan"].mean() > 0.9 > 0.2 > alerts[y == "normal"].mean()
