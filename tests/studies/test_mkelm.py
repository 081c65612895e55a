import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import accuracy_score, recall_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import KernelCenterer

from ids_core.data.splits import class_halves
from studies.claims import mkelm as claims
from studies.claims.rules import INCONCLUSIVE, NOT_REPRODUCED, REPRODUCED
from studies.mkelm import KDD_HALF, OVERLAP, Halves, centred_alignment
from tests.studies.test_claims import verdicts


def binned(n_rows, seed):
    """Rows with many repeats, and labels that depend on them noisily."""
    rng = np.random.default_rng(seed)
    X = rng.integers(6, size=(n_rows, 3)) / 5
    noisy = X[:, 0] + rng.normal(0, 0.2, n_rows)
    return X, np.array(["normal", "dos", "probe"])[np.digitize(noisy, [0.4, 0.8])]


@pytest.mark.parametrize("jitter", [0, 0.05])
@pytest.mark.parametrize("widths", [[2**-10], [0.3], [2**10], [0.01, 0.5, 40]])
def test_centred_alignment_equals_the_dense_formula(widths, jitter):
    X, y = binned(300, 0)
    X += np.random.default_rng(1).normal(0, jitter, X.shape)
    weights, distances = np.arange(1.0, len(widths) + 1), cdist(X, X, "sqeuclidean")
    kernel = sum(w * np.exp(-distances / width) for w, width in zip(weights, widths, strict=True))
    K, ideal = map(KernelCenterer().fit_transform, (kernel, np.where(y[:, None] == y, 1.0, -1.0)))
    expected = np.vdot(K, ideal) / (np.linalg.norm(K) * np.linalg.norm(ideal))
    assert centred_alignment(X, y)(weights, np.array(widths)) == pytest.approx(expected, abs=1e-4)


def test_all_zero_weights_have_the_worst_centred_alignment():
    assert centred_alignment(*binned(30, 0))(np.zeros(2), np.ones(2)) == -1


def test_a_repeated_test_row_counts_once_for_each_copy():
    (X, y), (X_test, y_test) = binned(100, 0), binned(400, 1)
    model, new = KNeighborsClassifier(algorithm="kd_tree"), np.arange(400) < 150
    scores = Halves(X, y, X_test, y_test, {}, new).fit_and_score(model)
    predicted = model.predict(X_test)
    truth, alarms = y_test != "normal", predicted != "normal"
    assert scores["accuracy"] == pytest.approx(accuracy_score(truth, alarms))
    assert scores["accuracy_new_rows"] == pytest.approx(accuracy_score(truth[new], alarms[new]))
    assert scores["recall_dos"] == pytest.approx(recall_score(y_test == "dos", predicted == "dos"))


def verdict(start, **changes):
    [found] = [v for says, v in verdicts(claims, **changes).items() if says.startswith(start)]
    return found


@pytest.mark.parametrize(
    ("column", "factor", "expected"),
    [
        ("accuracy", 1.01, REPRODUCED),
        ("accuracy", 0.9, NOT_REPRODUCED),
        ("train_seconds", 100, NOT_REPRODUCED),
    ],
)
def test_alignment_must_be_both_as_accurate_and_quicker(column, factor, expected):
    def change(rows):
        rows.loc[rows["method"] == claims.PROPOSED, column] *= factor
        return rows

    assert verdict("Choosing the kernel", mkelm_tables=change) == expected


@pytest.mark.parametrize(
    ("shares", "expected"),
    [([1, 0.98], REPRODUCED), ([1, 0.89], INCONCLUSIVE), ([0.9], NOT_REPRODUCED)],
)
def test_one_weak_optimiser_counts_against_all_five_only_on_evidence(shares, expected):
    def change(rows):
        bats = rows["method"] == "ba"
        share = np.array(shares)[rows.loc[bats, "seed"] % len(shares)]
        rows.loc[bats, "shortfall"] = rows.loc[bats, "alignment"] * (1 / share - 1)
        return rows

    assert verdict("Any of five", mkelm_search=change) == expected


def test_a_gain_can_be_real_and_yet_smaller_than_the_papers():
    def change(rows):
        rows["accuracy"] = 0.9 + (rows["method"] == claims.PROPOSED) * (0.001 + 1e-6 * rows["seed"])
        return rows

    assert verdict("Four Gaussian kernels", mkelm_tables=change) == REPRODUCED
    assert verdict("Four kernels gain", mkelm_tables=change) == NOT_REPRODUCED


@pytest.mark.parametrize(
    ("dataset", "counts"),
    [
        ("KDD99", {"normal": 97_278, "dos": 391_458, "probe": 4107, "r2l": 1126, "u2r": 52}),
        ("NSL-KDD", {"normal": 67_343, "dos": 45_927, "probe": 11_656, "r2l": 995, "u2r": 52}),
        ("Kyoto", {"normal": 10_000, "attack": 10_000}),
    ],
)
def test_the_overlap_is_that_of_two_seeds_test_halves(dataset, counts):
    y = np.repeat(range(len(counts)), list(counts.values()))
    sizes = None if dataset == "Kyoto" else dict(enumerate(KDD_HALF[name] for name in counts))
    shared = np.isin(*(class_halves(y, sizes, seed)[1] for seed in (0, 1))).mean()
    assert OVERLAP[dataset] == pytest.approx(shared / (1 - shared), rel=0.1)
