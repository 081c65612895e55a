from dataclasses import replace

import numpy as np
import pytest

from ids_core import load_dataset
from ids_core.cli.split import check_health, single_column_accuracy, split_flows


def warnings_with(flows, **columns):
    return check_health(split_flows(replace(flows, X=flows.X.assign(**columns)))).warnings


def test_healthy_flows_raise_no_warning(flows):
    health = check_health(split_flows(flows))
    assert health.warnings == []
    assert health.classes.sum(axis=1).to_dict() == flows.y.value_counts().to_dict()
    assert health.set_aside.to_numpy().tolist() == [["ts", "time"]]
    assert (health.n_repeated, len(health.repairs)) == (0, 0)


@pytest.mark.parametrize(
    "leak",
    [
        lambda attack, noise: np.where(attack, "lab", "office"),
        lambda attack, noise: attack + noise / 2,
        lambda attack, noise: np.where(attack, 64, np.where(noise > 0.5, 32, 128)),
    ],
)
def test_a_column_that_gives_away_the_label_is_named(flows, leak):
    [warning] = warnings_with(flows, ttl=leak(flows.y == "flood", flows.X["noise"]))
    assert warning.startswith("Column 'ttl' nearly gives away the label")


def test_rare_attacks_do_not_make_every_column_look_like_a_leak(flows):
    rare = flows.take((flows.y == "normal") | (flows.X.index < 12))
    assert single_column_accuracy(rare).loc[["noise", "protocol"], "balanced"].max() < 0.8
    [warning] = warnings_with(rare, ttl=1.0 * (rare.y == "flood"))
    assert "under 20 rows of 'flood'" in warning


def test_unique_strings_are_an_identifier_and_not_a_leak(flows):
    [warning] = warnings_with(flows, token=[f"t{row}" for row in range(400)])
    assert "may be identifiers: 'token'" in warning


def test_repeated_rows_are_counted(flows):
    assert check_health(split_flows(flows.take([*range(300), 0, 0]), second=flows)).n_repeated == 2


def test_repairs_constants_and_odd_classes(flows):
    flows.X.loc[[0, 1, 399], "size"] = [np.nan, np.inf, np.nan]
    flows.X.loc[398, "protocol"] = "gre"
    flows.X["stuck"] = 1.0
    flows.y[[5, 397]] = ["worm", "bot"]
    health = check_health(split_flows(flows, "order"))
    assert health.repairs.T.to_dict("list") == {"size": [2, 1, 0], "protocol": [0, 0, 1]}
    assert health.constant == ["stuck"]
    new, few = health.warnings
    assert "Only the test rows have 'bot'" in new
    assert "under 20 rows of 'worm'" in few


def test_the_known_leak_of_a_real_capture_is_found(data_dir):
    warnings = check_health(split_flows(load_dataset("iot23", "34-1"))).warnings
    assert "gives away the label" in warnings[0]
    assert "'proto'" in warnings[0]
