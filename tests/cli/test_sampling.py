import numpy as np
import pandas as pd
import pytest

from ids_core.cli.sampling import read_inputs, sample_flows
from ids_core.cli.split import check_health, split_flows
from tests.made_up import as_flows


def written(flows, path, **columns):
    flows.X.assign(**columns).to_csv(path, index=False)
    return str(path)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("verdict", ("ok", "bad")),
        ("label", (0, 1)),
        ("group", ("Benign", "x")),
        ("note", ("", "DoS")),
    ],
)
def test_an_unrecognised_label_is_no_feature_and_is_reported(flows, tmp_path, name, values):
    column = flows.y.map(dict(zip(("normal", "flood"), values, strict=True)))
    path = written(flows, tmp_path / "a.csv", **{name: column})
    [(read, *_)] = read_inputs(path, assume_normal=True)
    split = split_flows(read, assume_normal=True)
    assert sorted(split.train.X) == sorted(flows.X)
    [warning] = check_health(split).warnings
    assert warning.startswith(f"These columns look like labels: '{name}'.")
    with pytest.raises(ValueError, match=f"perhaps '{name}'"):
        split_flows(read)


def test_a_description_that_names_normal_flows_is_the_label(flows, tmp_path):
    path = written(flows, tmp_path / "a.csv", kind=flows.y.replace("normal", "Benign"))
    [(read, *_)] = read_inputs(path, assume_normal=True)
    assert read.y.tolist() == flows.y.tolist()
    with pytest.raises(ValueError, match="cannot be assumed normal"):
        split_flows(read, assume_normal=True)
    [(kept, *_)] = read_inputs(path, assume_normal=True, symbolic=["kind"])
    assert kept.y is None
    assert "kind" in kept.X


def test_symbolic_keeps_a_column_that_only_looks_like_a_label(flows, tmp_path):
    path = written(flows, tmp_path / "a.csv", priority=["normal", "high"] * 200)
    assert "priority" in read_inputs(path, assume_normal=True, symbolic=["Priority"])[0].flows.X


def test_the_label_can_be_in_the_test_file_alone(flows, tmp_path):
    data = written(flows, tmp_path / "a.csv")
    test = written(flows, tmp_path / "b.csv", kind=flows.y.replace("normal", "fine"))
    (first, *_), (second, *_) = read_inputs(
        data, test, assume_normal=True, label="kind", normal="fine"
    )
    assert first.y is None
    assert second.y.tolist() == flows.y.tolist()
    with pytest.raises(ValueError, match="no column 'knid'"):
        read_inputs(data, test, assume_normal=True, label="knid", normal="fine")


@pytest.mark.parametrize("chunk_rows", [3000, 20_000])
def test_a_large_file_is_sampled_evenly_and_keeps_its_rare_rows(chunk_rows):
    y = np.full(20_000, "normal", dtype=object)
    y[::20], y[1:5], y[5::100] = "flood", "worm", "undetermined"
    flows = as_flows(pd.DataFrame({"x": np.arange(20_000.0)}), y)
    chunks = (flows.take(slice_) for slice_ in np.array_split(range(20_000), 20_000 // chunk_rows))
    sample, n_flows, n_undetermined = sample_flows(chunks, seed=0, max_rows=2000)
    assert (n_flows, n_undetermined) == (20_000, 200)
    assert sample.X.index.is_monotonic_increasing and (sample.X["x"] == sample.X.index).all()
    counts = sample.y.value_counts()
    assert counts["worm"] == 4 and counts["flood"] in range(496, 501)
    assert counts["normal"] == pytest.approx(1900, abs=40)
    assert sample.X["x"].mean() == pytest.approx(10_000, abs=400)
