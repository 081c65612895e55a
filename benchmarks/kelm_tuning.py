"""Time tuning a KELM by PSO against mealpy's PSO with KernelRidge and cross_val_score.

Run: PYTHONPATH=notebooks python benchmarks/kelm_tuning.py. Both sides search the same ranges of C
and the width, with the same number of evaluations, on the same rows and folds. It fails unless ours
is five times as fast over the multiple-kernel paper's three sets, at a mean accuracy no lower.
Ours merges repeated rows, so a sample without any is timed too.
"""

import sys
from time import perf_counter, process_time

import numpy as np
import pandas as pd
from mealpy import PSO, FloatVar
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from ids_core import FlowEncoder, KELMClassifier, load_dataset
from ids_core.data.splits import stratified_sample
from ids_core.dnn import bayes_search
from studies import mkelm

ROWS, FOLDS, POPULATION, EVALUATIONS, TARGET = 2000, 5, 5, 20, 5
LOG2_C, LOG2_WIDTH = (-5, 15), (-10, 10)


def ours(X, y, folds, seed, evaluations=EVALUATIONS):
    ranges = {"C": LOG2_C, "widths": LOG2_WIDTH}
    space = {name: (2.0**low, 2.0**high, "log") for name, (low, high) in ranges.items()}
    search = {"sampler": "pso", "population": POPULATION, "n_trials": evaluations}
    found = bayes_search(
        KELMClassifier(), space, X, y, cv=folds, refit=False, random_state=seed, **search
    )
    return found.best_score_, len(found.trials_)


def theirs(X, y, folds, seed, evaluations=EVALUATIONS):
    targets, scores = np.where(y[:, None] == np.unique(y), 1.0, -1.0), []
    accuracy = make_scorer(lambda truth, output: np.mean(truth.argmax(1) == output.argmax(1)))

    def fitness(position):
        model = KernelRidge(alpha=2 ** -position[0], kernel="rbf", gamma=2 ** -position[1])
        scores.append(cross_val_score(model, X, targets, cv=folds, scoring=accuracy).mean())
        return scores[-1]

    bounds = FloatVar(*zip(LOG2_C, LOG2_WIDTH, strict=True))
    problem = {"obj_func": fitness, "bounds": bounds, "minmax": "max", "log_to": None}
    PSO.OriginalPSO(evaluations // POPULATION - 1, POPULATION).solve(problem, seed=seed)
    return max(scores), len(scores)


def samples():
    """The paper's class mix, bins and 15 features; then all features, unbinned."""
    for name, source in mkelm.SOURCES.items():
        flows = load_dataset(*source, detectors=True)
        mix = dict.fromkeys(flows.y.unique(), 1) if name == "Kyoto" else mkelm.KDD_HALF
        sizes = {kind: max(ROWS * n // sum(mix.values()), FOLDS) for kind, n in mix.items()}
        halves = mkelm.prepare(*mkelm.draw(flows, sizes, 0))
        yield name, halves.X, halves.y
    flows = load_dataset("nsl-kdd", "train-20")
    flows = flows.take(stratified_sample(flows.y, ROWS, 0, at_least=FOLDS))
    yield "no repeats", FlowEncoder().fit_transform(flows.X), flows.y


def main():
    rows = []
    for seed, (name, X, classes) in enumerate(samples()):
        y = pd.factorize(classes)[0]
        folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(X, y))
        for side in ours, theirs:
            side(
                X[::40], y[::40], KFold(2), seed, 2 * POPULATION
            )  # Load the code before any timing.
            start, cpu_start = perf_counter(), process_time()
            accuracy, evaluations = side(X, y, folds, seed)
            times = perf_counter() - start, process_time() - cpu_start
            rows.append((name, side.__name__, evaluations, accuracy, *times))
    columns = ["data", "side", "evaluations", "accuracy", "seconds", "cpu_seconds"]
    table = pd.DataFrame(rows, columns=columns)
    print(table.round(4).to_string(index=False))
    mean = table[table.data.isin(mkelm.SOURCES)].groupby("side").mean(numeric_only=True)
    ratio, gain = mean.loc["theirs"] / mean.loc["ours"], mean.accuracy.ours - mean.accuracy.theirs
    print(f"{ratio.seconds:.1f} times as fast ({ratio.cpu_seconds:.1f} by CPU time), {gain:+.4f}")
    return ratio.seconds < TARGET or gain < 0 or ratio.evaluations != 1


if __name__ == "__main__":
    sys.exit(int(main()))
