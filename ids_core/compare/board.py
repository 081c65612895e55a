"""`leaderboard`, which compares any classifiers on any flows in one call."""

import os
from functools import partial
from numbers import Integral
from typing import Any

import pandas as pd
from joblib.externals.loky import get_reusable_executor

from ids_core._utils.checks import check_count
from ids_core.cluster.grid import run_grid
from ids_core.compare import arguments
from ids_core.compare.checkpoints import checkpoint_folder, job_keys
from ids_core.compare.entrants import STANDARD_NAMES
from ids_core.compare.results import CLASS_METRICS, TaskResults
from ids_core.compare.runner import best_trials, evaluate_all, stack, tune_all

METRICS = ("accuracy", "mcc", "detection_rate", "false_positive_rate", *CLASS_METRICS)


def leaderboard(
    entrants: Any,
    tasks: Any,
    *,
    seeds: Any = None,
    metric: str = "accuracy",
    reference: str | None = None,
    n_trials: int = 10,
    raw: Any = (),
    checkpoints: str | os.PathLike[str] | bool = True,
    n_jobs: int = 1,
    scheduler: Any = None,
    progress: bool = True,
    resume: Any = (),
    return_predictions: bool = False,
) -> Any:
    """Tune, fit and test each entrant on each task, on the same rows and with the same budget.

    Parameters
    ----------
    entrants
        A mapping from names to scikit-learn classifiers, `Entrant`s or names of
        `standard_entrants`. A list of these, or just one, will do too.
    tasks
        A mapping from names to `Flows` (which are cross-validated), (train, test) pairs of `Flows`,
        `Task`s or names of `public_tasks`. A list of these, or just one, will do too.
    seeds
        A count, or a list of seeds. Each split or fold is fitted once with each seed, which
        replaces every `random_state` in an estimator. None keeps each task's own runs.
    metric
        The score that ranks the entrants and gets the intervals. "accuracy", "f1_macro" and
        "balanced_accuracy" are over the task's classes. "mcc", "detection_rate" and
        "false_positive_rate" take all attacks as one class.
    reference
        The entrant that the others are compared with. By default it is the first.
    n_trials
        Each entrant's tuning budget on each task. Four trials try the encodings, and the rest draw
        from an `Entrant`'s space. No test row takes part.
    raw
        The names of entrants that take the flows as a DataFrame, not encoded. A pipeline that
        starts with a `FlowEncoder` or a `ColumnTransformer` does so without being named.
    checkpoints
        A folder for finished fits, True for one in the user's cache, or False for none. A later
        call reuses a fit only if its estimator, data, seed and libraries are unchanged.
        The files are pickles, so use only a folder that you trust.
    n_jobs, scheduler
        The number of fits to run at once (-1 for one on each core), or the address of a Dask
        scheduler to run them on. Each fit uses one core.
    progress
        Whether to show progress bars, on stderr.
    resume
        The names of entrants whose fits are reused although they hold your own classes or
        functions. An edit to those is not noticed, so by default they are fitted in every call.
    return_predictions
        Whether to return (table, predictions).

    Returns
    -------
    A row for each `task`, `subset` of its test rows and `method`, with the best method first.
    Scores are fractions, and `_low` and `_high` bound 95% intervals. `difference` is this method's
    `metric` less that of the `reference`, on the same rows. Its interval allows for both the test
    rows and the seeds, and its `p_value` has Holm's correction. `simulated` marks made-up flows.

    The predictions have a row for each `task`, `method`, `run` and test `row`, which is the flow's
    index. Their other columns are the run's `seed`, the true `label`, the `prediction`, and the
    model's `odds` of an attack.

    Raises
    ------
    ValueError
        For a bad argument, before any fit. Or if an entrant fails, naming it and the task.
    """
    entrants, seeds = arguments.as_entrants(entrants), arguments.as_seeds(seeds)
    reference = next(iter(entrants)) if reference is None else reference
    arguments.check_choice("reference", reference, entrants)
    arguments.check_choice("metric", metric, METRICS)
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")
    check_count("n_trials", n_trials)
    raw = arguments.entrant_names("raw", raw, entrants)
    raw |= {name for name, entrant in entrants.items() if arguments.encodes(entrant.estimator)}
    resume = arguments.entrant_names("resume", resume, entrants)
    folder = checkpoint_folder(checkpoints)
    tasks = arguments.as_tasks(tasks, seeds)

    def grid(function: Any, key: Any, **axes: list) -> pd.DataFrame:
        options: Any = {"n_jobs": n_jobs, "scheduler": scheduler, "progress": progress}
        return run_grid(function, axes, checkpoints=folder, key=key, **options)

    # The caller's own entrants go first, so that a fault in one shows early.
    queue = dict(sorted(entrants.items(), key=lambda item: item[0] in STANDARD_NAMES))
    keys = job_keys(queue, tasks, resume)
    if n_jobs not in (None, 1) and (resume or len(keys.entrant_hashes) < len(queue)):
        get_reusable_executor().shutdown()  # idle workers may hold an older copy of the user's code
    tuning = partial(grid, key=partial(keys.tuning, n_trials, raw))
    chosen = best_trials(tune_all(queue, tasks, n_trials, tuning, raw))
    results = evaluate_all(queue, tasks, chosen, partial(grid, key=partial(keys.fit, chosen)))
    table = stack(results, partial(_ranked, metric=metric, reference=reference))
    table = table.join(chosen, on=["task", "method"])[_columns(metric, "cost" in table)]
    return (table, stack(results, TaskResults.predictions)) if return_predictions else table


def _ranked(results: TaskResults, metric: str, reference: str) -> pd.DataFrame:
    """One task's scores and differences, with each subset's best method first."""
    scores = results.scores(class_metrics=True)
    table = scores.merge(results.pairs(metric, reference), "left", ["subset", "method"])
    table.loc[table["method"] == reference, "difference"] = 0.0
    ranked = [
        rows.sort_values(metric, ascending=metric == "false_positive_rate", kind="stable")
        for _, rows in table.groupby("subset", sort=False)
    ]
    task = results.task
    return pd.concat(ranked).assign(
        reference=reference, runs=len(task.runs), simulated=task.simulated
    )


def _columns(metric: str, costs: bool) -> list[str]:
    return [
        *("task", "subset", "method", metric, f"{metric}_low", f"{metric}_high"),
        *("reference", "difference", "difference_low", "difference_high", "p_value"),
        *(other for other in METRICS if other != metric),
        *("unseen_recall", *["cost"] * costs, "fit_seconds", "predict_seconds"),
        *("encoding", "setting", "rows", "runs", "simulated"),
    ]
