import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ids_core import ELMClassifier, FlowEncoder, KELMClassifier, MKELMClassifier
from ids_core.cluster import fit, fit_parquet
from ids_core.data.simulate import simulate_dataset
from ids_core.detector.model_file import load_model, save_model

ELM = ELMClassifier(20, random_state=0)
KELM = KELMClassifier(widths=0.2, n_centers=20, random_state=0)


def flows(n_rows=500):
    table = pd.DataFrame(np.random.default_rng(0).random((n_rows, 3)), columns=list("abc"))
    return table.assign(label=np.where(table.a > table.b, "normal", "dos"))


def write(folder, *tables, **options):
    for number, table in enumerate(tables):
        table.to_parquet(folder / f"{number}.parquet", **options)
    return folder


@settings(max_examples=12)
@given(
    st.sampled_from([ELM, KELM]),
    st.lists(st.integers(0, 500), max_size=4),
    st.integers(30, 600),
    st.integers(1, 600),
)
def test_equals_fit_however_the_rows_are_cut(model, cuts, group_rows, partition_rows):
    table, edges = flows(), [0, *sorted(cuts), 500]
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "PARTITION_ROWS", partition_rows)
        patch.setattr(fit, "BATCH_ROWS", 200)
        parts = (table[rows] for rows in map(slice, edges, edges[1:]))
        fitted = fit_parquet(model, write(Path(folder), *parts, row_group_size=group_rows))
    expected = clone(model).fit(table[list("abc")], table.label)
    np.testing.assert_allclose(fitted.coef_, expected.coef_, atol=1e-8)
    assert not hasattr(model, "coef_")


def test_every_row_and_class_counts_though_the_sample_is_small(tmp_path):
    table = flows()
    table.loc[333, "label"] = "u2r"
    X, T = table[list("abc")], 2.0 * pd.get_dummies(table.label).to_numpy() - 1
    elm, kelm = (fit_parquet(m, write(tmp_path, table), sample_rows=30) for m in (ELM, KELM))
    np.testing.assert_allclose(elm.coef_, clone(ELM).fit(X, table.label).coef_, atol=1e-8)
    H, K = (rbf_kernel(rows, kelm.centers_, gamma=5) for rows in (X, kelm.centers_))
    np.testing.assert_allclose(kelm.coef_, np.linalg.solve(H.T @ H + K / 8, H.T @ T), atol=1e-6)


def test_a_frozen_encoder_is_kept_and_the_model_can_be_saved(tmp_path):
    real = simulate_dataset("nsl-kdd", "train", 400)
    model = make_pipeline(FrozenEstimator(FlowEncoder().fit(real.X)), ELM)
    fitted = fit_parquet(model, write(tmp_path, real.X.assign(label=real.y)), sample_rows=50)
    save_model(fitted, tmp_path / "model.ids")
    np.testing.assert_allclose(
        load_model(tmp_path / "model.ids").decision_function(real.X),
        clone(model).fit(real.X, real.y).decision_function(real.X),
        atol=1e-8,
    )


def test_untidy_files_give_the_same_result_as_clean_ones(tmp_path):
    table = flows().assign(c=lambda table: (10 * table.c).round())
    table.loc[400:, "b"] = np.nan
    model = make_pipeline(FlowEncoder(), ELM)
    expected = clone(model).fit(table[list("abc")], table.label)[-1].coef_

    (mixed := tmp_path / "mixed").mkdir()
    (mixed / "_SUCCESS").touch()
    first = table[:200].astype({"c": int, "label": "category"}).set_axis(np.arange(200) ** 2)
    write(mixed, first, table[200:400].iloc[:, ::-1], table[400:].assign(b=None), table[:0])
    table.assign(day=1).to_parquet(tmp_path / "hive", partition_cols=["day", "label"])
    for fitted in (
        fit_parquet(model, mixed),
        fit_parquet(model, tmp_path / "hive", features=list("abc")),
    ):
        np.testing.assert_allclose(fitted[-1].coef_, expected, atol=1e-8)


def test_memory_is_far_below_the_size_of_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "BATCH_ROWS", 4000)
    table = pd.DataFrame(np.random.default_rng(0).random((100_000, 40))).add_prefix("x")
    write(tmp_path, table.assign(label=table.x0 > 0.5))
    fit_parquet(ELM, tmp_path, sample_rows=100)  # imports and compiles
    tracemalloc.start()
    fit_parquet(ELM, tmp_path, sample_rows=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.to_numpy().nbytes / 4


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (flows().drop(columns="b"), {}, r"1\.parquet has no column 'b'"),
        (flows().assign(d=1), {}, r"0\.parquet has no column 'd'"),
        (flows(), {"label": "class"}, "no column 'class'"),
        (flows(), {"features": ["a", "label"]}, "not the label"),
        (flows(), {"sample_rows": 0}, "sample_rows must be"),
        (flows().assign(label=None), {}, r"1\.parquet has rows with no 'label'"),
        (flows().assign(label=1), {}, "both numbers and text"),
        (flows(1100), {"label": "a", "features": ["b"]}, "over 1,000 classes"),
        (flows(2).assign(a=np.nan, label="dos"), {"sample_rows": 9}, r"1\.parquet: .*NaN"),
    ],
)
def test_bad_rows_and_options_are_named(tmp_path, second, options, message):
    with pytest.raises(ValueError, match=message):
        fit_parquet(ELM, write(tmp_path, flows(), second), **options)


def test_bad_files_are_named(tmp_path):
    with pytest.raises(ValueError, match="There is no"):
        fit_parquet(ELM, tmp_path / "typo")
    with pytest.raises(ValueError, match="holds no rows"):
        fit_parquet(ELM, tmp_path)
    cut = write(tmp_path, flows(), flows()) / "1.parquet"
    cut.write_bytes(cut.read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"whole Parquet files.*1\.parquet"):
        fit_parquet(ELM, tmp_path)


@pytest.mark.parametrize(
    ("model", "message"), [(KELMClassifier(), "Set n_centers"), (MKELMClassifier(), "not a MKELM")]
)
def test_a_model_that_cannot_be_trained_from_sums_is_refused(tmp_path, model, message):
    with pytest.raises(ValueError, match=message):
        fit_parquet(model, write(tmp_path, flows()))


@pytest.mark.parametrize("model", [ELM, KELM])
def test_undetermined_rows_are_left_out_even_if_they_fill_a_partition(model, tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "PARTITION_ROWS", 100)
    table = flows()
    table.loc[[*range(200), 250, 499], "label"] = "undetermined"
    with pytest.warns(UserWarning, match="202 of 500 flows are undetermined") as caught:
        fitted = fit_parquet(model, write(tmp_path, table, row_group_size=100))
    kept = table[table.label != "undetermined"]
    assert len(caught) == 1 and list(fitted.classes_) == ["dos", "normal"]
    expected = clone(model).fit(kept[list("abc")], kept.label)
    np.testing.assert_allclose(fitted.coef_, expected.coef_, atol=1e-8)


@pytest.mark.filterwarnings("ignore:.*undetermined")
def test_undetermined_rows_do_not_shrink_the_sample(tmp_path):
    table = flows(2000)
    table.loc[table.index % 10 > 0, "label"] = "undetermined"
    fitted = fit_parquet(
        make_pipeline(StandardScaler(), ELM), write(tmp_path, table), sample_rows=100
    )
    assert 80 <= fitted[0].n_samples_seen_ <= 120
    with pytest.raises(ValueError, match="is undetermined: there is nothing to train on"):
        fit_parquet(ELM, write(tmp_path, table.assign(label="undetermined")))
