"""The multiple-kernel ELM's fast paths beside the plain ones, on the paper's training halves."""

import tracemalloc
from time import perf_counter

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from ids_core import KELMClassifier, KernelAlignment, maximize
from ids_core.elm.multikernel import decode_kernel, kernel_bounds
from ids_core.lab import Experiment, mkelm_protocol

DENSE_CANDIDATES = 3  # all cost alike, and 525 would take most of an hour


def timed(function, *arguments):
    start = perf_counter()
    return function(*arguments), perf_counter() - start


def search(X, y, tried):
    alignment = KernelAlignment(X, y)

    def fitness(position):
        tried.append((position, alignment(*decode_kernel(position))))
        return tried[-1][1]

    return maximize(fitness, kernel_bounds(4), population=25, iterations=20, random_state=0)


def dense_alignment(distances, ideal, weights, widths):
    kernel, term = np.zeros_like(distances), np.empty_like(distances)
    for weight, width in zip(weights, widths, strict=True):
        np.exp(np.multiply(distances, -1 / width, out=term), out=term)
        kernel += np.multiply(term, weight, out=term)
    return np.vdot(kernel, ideal) / (np.linalg.norm(kernel) * len(kernel))


def compare_searches(half):
    search(half.X[:50], half.y[:50], [])  # compile
    tried = []
    _, ours = timed(search, half.X, half.y, tried)
    tracemalloc.start()
    search(half.X, half.y, [])
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    distances = cdist(half.X, half.X, "sqeuclidean")
    ideal = np.where(half.y[:, None] == half.y, 1.0, -1.0)
    times, errors = [], []
    for position, value in tried[:: len(tried) // DENSE_CANDIDATES]:
        exact, seconds = timed(dense_alignment, distances, ideal, *decode_kernel(position))
        times.append(seconds)
        errors.append(abs(exact - value))
    dense = min(times) * len(tried)
    print(
        f"  PSO 25 × 20 with the pass: {ours:.2f} s and {extra / 1e6:.0f} MB; densely {dense:.0f} s "
        f"({len(tried)} times the fastest of {len(times)} candidates): {dense / ours:,.0f}×, "
        f"differing by {max(errors):.0e}"
    )


def compare_fits(half):
    targets = np.where(half.y[:, None] == np.unique(half.y), 1.0, -1.0)
    kelm, ridge = KELMClassifier(C=8, widths=0.5), KernelRidge(alpha=1 / 8, kernel="rbf", gamma=2)
    ours = min(timed(kelm.fit, half.X, half.y)[1] for _ in range(2))
    theirs = min(timed(ridge.fit, half.X, targets)[1] for _ in range(2))
    error = np.abs(kelm.decision_function(half.X_test) - ridge.predict(half.X_test)).max()
    print(
        f"  exact KELM {ours:.2f} s, KernelRidge {theirs:.2f} s: {theirs / ours:.1f}×, "
        f"differing by {error:.0e}"
    )


if __name__ == "__main__":
    run = Experiment("mkelm_speed", "full")
    for dataset in ("KDD99", "NSL-KDD"):
        (half,) = mkelm_protocol.halves_by_seed(run, dataset, range(1))
        print(f"{dataset}: {len(half.y):,} rows")
        compare_searches(half)
        compare_fits(half)
