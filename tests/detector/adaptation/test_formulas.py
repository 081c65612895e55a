"""Each piece of adaptation against its dense formula, or against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from ids_core.detector.adaptation import Posterior, greedy_picks, learn_scales
from ids_core.detector.pool import priority_sample, read_pool


def similarity(A, B, width):
    return np.exp(-((cdist(A, B) / width) ** 1.5))


@pytest.mark.parametrize("seed", range(3))
def test_each_pick_leaves_the_least_weighted_variance(seed):
    rng = np.random.default_rng(seed)
    points, stakes = rng.normal(size=(30, 3)), rng.exponential(size=30)
    C = similarity(points, points, 1.5) + 0.06 * np.eye(30)

    def left(rows):
        return stakes @ np.diag(C - C[:, rows] @ np.linalg.solve(C[np.ix_(rows, rows)], C[rows]))

    expected = []
    for _ in range(12):
        expected.append(min(set(range(30)) - set(expected), key=lambda i: left([*expected, i])))
    assert greedy_picks(C, stakes, 12).tolist() == expected
    assert sorted(greedy_picks(C, stakes, 99)) == list(range(30))


def test_a_priority_sample_is_unbiased_and_has_the_heavy_items():
    weights, rng, totals = np.r_[500.0, np.arange(1, 21)], np.random.default_rng(0), np.zeros(21)
    for _ in range(4000):
        order, reweighed = priority_sample(weights, 10, rng)
        totals[order[:10]] += reweighed / 4000
    assert totals[0] == pytest.approx(500)
    assert_allclose(totals, weights, rtol=0.03, atol=0.4)


def test_the_score_follows_a_kernel_ridge_fit_to_the_old_mistakes(
    old, adapted, pool, picked, later, place
):
    fitted, attack = adapted.correction_, (pool.y.iloc[picked] != "normal").to_numpy()
    a, b = old.predict(pool.take(picked)), old.predict(later)
    t, found = old.threshold_, adapted.predict(later)["score"].to_numpy()
    for alert, width, enough, end in [(True, 0.5, 0.5, 0.99 * t), (False, 1, 0.9, 0.9 * t + 0.1)]:
        A, B = (place(old, fitted, pool, X, alert) for X in (pool.X.iloc[picked], later.X))
        known, rows = A[a["alert"] == alert], (b["alert"] == alert).to_numpy()
        wrong = attack[a["alert"] == alert] != alert
        K, between = (
            similarity(Z, known, width) + 0.02 * similarity(Z, known, 0.1) for Z in (known, B[rows])
        )
        p = KernelRidge(alpha=0.02, kernel="precomputed").fit(K, 1.0 * wrong).predict(between)
        p = np.minimum(p, enough * 0.5 / cdist(B[rows], known[wrong]).min(axis=1))
        assert (p > enough).any()
        scores = zip(p, b["score"][rows], strict=True)
        expected = [np.interp(own, [0, enough, 1], [score, t, end]) for own, score in scores]
        assert_allclose(found[rows], expected, atol=1e-6)


def test_the_picker_sees_the_posterior_of_labelled_and_pending_flows(adapted, pool):
    fitted, pending, rows = adapted.correction_, np.arange(5), np.arange(5, 25)
    sample = read_pool(pool.X, adapted.encoder_, adapted.old_scores, 0, encoder=fitted.encoder_)
    Z, z = sample.encoded * fitted.scales_, sample.old["opinion"]
    points, opinions = np.vstack([Z[rows], fitted.centers_, Z[pending]]), z[rows]
    opinions = np.concatenate([opinions, fitted.opinions_, z[pending]])
    C = similarity(points, points, 1.5) + 0.3 * np.outer(opinions, opinions)
    C += 0.06 * np.eye(len(C))
    expected = C[:20, :20] - C[:20, 20:] @ np.linalg.solve(C[20:, 20:], C[20:, :20])
    residuals = fitted.targets_ - 0.5 * fitted.opinions_
    mean = 0.5 * z[rows] + C[:20, 20:-5] @ np.linalg.solve(C[20:-5, 20:-5], residuals)
    posterior = Posterior(sample, fitted, pending)
    assert_allclose(posterior.covariance(rows), expected, atol=1e-7)
    deviations = abs(mean) / expected.diagonal() ** 0.5
    assert_allclose(posterior.doubt(rows), 1 / (1 + np.exp(1.4 * deviations)), atol=1e-6)


def test_scales_follow_the_numerical_slopes_of_the_fit():
    X, no_opinion = np.random.default_rng(0).normal(size=(40, 4)), np.zeros(40)
    y, variances = np.sign(X[:, 2]), X.var(axis=0)
    Z = X / variances.sum() ** 0.5
    coef = np.linalg.solve(similarity(Z, Z, 1.5) + 0.06 * np.eye(40), y)
    rises = [
        (similarity(Z + h, Z, 1.5) - similarity(Z - h, Z, 1.5)) @ coef for h in np.eye(4) / 1e5
    ]
    slopes = np.mean(np.square(rises), axis=1)
    scales = learn_scales(X, no_opinion, y, variances)
    assert_allclose(scales**2, (slopes / (slopes @ variances) + 1 / variances.sum()) / 2, rtol=1e-5)
    assert scales.argmax() == 2
