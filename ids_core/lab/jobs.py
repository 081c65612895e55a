"""A grid of jobs: run with progress, side by side if wanted, and resumed from checkpoints."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from tqdm import tqdm

from ids_core.files import atomic_path
from ids_core.lab.fingerprint import digest

Rows = Mapping[str, Any] | list[Mapping[str, Any]] | pd.DataFrame


def run_grid(
    function: Callable[..., Rows],
    axes: Mapping[str, Iterable],
    *,
    n_jobs: int = 1,
    checkpoints: Path | None = None,
) -> pd.DataFrame:
    """Call `function` on each combination of `axes`; stack its rows behind their arguments."""
    jobs = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    if not jobs:
        raise ValueError(f"There is nothing to run: one of {', '.join(axes)} is empty.")
    paths = [checkpoints and checkpoints / digest(job) for job in jobs]
    rows = {i: joblib.load(path) for i, path in enumerate(paths) if path and path.exists()}
    missing = [i for i in range(len(jobs)) if i not in rows]
    answers = joblib.Parallel(n_jobs, return_as="generator")(
        joblib.delayed(_run_job)(function, jobs[i], paths[i]) for i in missing
    )
    label = getattr(function, "__name__", "jobs").replace("_", " ")
    progress = tqdm(answers, label, len(jobs), leave=False, mininterval=1, initial=len(rows))
    rows.update(zip(missing, progress, strict=True))
    return pd.DataFrame([job | dict(row) for i, job in enumerate(jobs) for row in rows[i]])


def _run_job(function: Callable[..., Rows], job: dict, checkpoint: Path | None) -> list:
    answer = function(**job)
    if isinstance(answer, pd.DataFrame):
        answer = answer.to_dict("records")
    rows = answer if isinstance(answer, list) else [answer]
    if checkpoint:
        with atomic_path(checkpoint) as temporary:
            joblib.dump(rows, temporary)
    return rows
