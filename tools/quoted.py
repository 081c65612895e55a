"""The tables that the README and the docs quote, from `data/results/` and from the code.

Cog runs these in place: `make docs` rewrites the pages, and `make lint` fails on a stale one.
"""

import importlib
import inspect
import re
from collections.abc import Iterable, Mapping

import pandas as pd

from ids_core.lab import duration, mean_sd
from ids_core.lab.folders import NOTEBOOKS, PUBLISHED, RESULTS, ROOT
from studies.claims.rules import VERDICTS
from studies.fltrelm import DESCRIBED, VARIANT


def _result(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / RESULTS / f"{name}.csv")


def _published(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / PUBLISHED / f"{name}.csv")


def _table(rows: Iterable[Mapping[str, object]]) -> None:
    first, *_ = rows = list(rows)
    for cells in [first, ["---"] * len(first), *(row.values() for row in rows)]:
        print("|", " | ".join(map(str, cells)), "|")


def _link(number: str, home: str = "") -> str:
    [path] = (ROOT / NOTEBOOKS).glob(f"{number}_*.ipynb")
    return f"[{number}]({home}{NOTEBOOKS}/{path.name})"


def _ratio(speedup: float) -> str:
    return f"{speedup:,.{int(speedup < 100) + int(speedup < 1)}f}×"


def _cost(seconds: float, mb: float) -> str:
    return f"{duration(seconds)}, {mb:z,.0f} MB"


def default_detector() -> None:
    """The attacks caught on each set, by the default detector and by its peer."""
    runs = _result("default_runs").dropna(subset="default")
    tasks = {
        "Known attacks": (runs.query("left_out == 'none'"), "lightgbm"),
        "A kind left out of training": (runs.query("left_out != 'none'"), "lightgbm"),
        "Normal flows alone": (_result("default_normal_only"), "neighbours"),
    }
    columns = {}
    for task, (table, peer) in tasks.items():
        means = 100 * table.groupby("name", sort=False)[["default", peer]].mean()
        means.loc["**Mean**"] = means.mean()
        columns[task] = means.apply(lambda pair: "{:.1f} ({:.1f})".format(*pair), axis=1)
    cells = pd.DataFrame(columns).loc[columns["Known attacks"].index].fillna("–")
    _table({"Attacks caught (%)": name, **row} for name, row in cells.iterrows())


def findings() -> None:
    proposed = "method == 'four kernels, alignment'"
    mkelm = _result("mkelm_tables").query(proposed).groupby("dataset").accuracy.agg(mean_sd)
    rows = [
        (f"Multiple-kernel ELM, {row.dataset}", f"{row.accuracy:.2f}", mkelm[row.dataset], "13")
        for row in _published("mkelm_tables_5_7").query(proposed).itertuples()
    ]

    bounds = _result("fltrelm_claims").query("measure != 'recall'")
    for protocol, figures in bounds.groupby("protocol"):
        described, variant = (figures.holds[figures.method == m] for m in (DESCRIBED, VARIANT))
        found = (
            f"{described.sum()} of {len(described)} as described; {variant.sum()} in our variant"
        )
        rows.append((f"Federated ELM's per-class bounds, {protocol}", "all hold", found, "21"))

    winners = _result("dnn_winners").query("test == 'KDDTest+' and positive == 'attack'")
    paper = _published("dnn_scores").set_index(["test", "method"]).accuracy["KDDTest+"]
    for method, search in {"GP": "Bayesian search", "random": "random search"}.items():
        found = mean_sd(winners.accuracy[winners.method == method])
        rows.append((f"DNN by {search}, KDDTest+", f"{paper[method]:.2f}", found, "34"))

    gaps = _result("leaderboard_gaps").query("task == 'NSL-KDD'")
    for column, test in {"random_split": "a random split", "official_split": "KDDTest+"}.items():
        found = f"{100 * gaps[column].min():.1f} to {100 * gaps[column].max():.1f}"
        rows.append((f"{len(gaps)} methods under one protocol, {test}", "", found, "41"))

    unseen = _result("unseen_scores").query("threshold == 'training'").groupby("method")
    names = {
        "KELM + novelty": "A kernel ELM with a novelty score",
        "LightGBM": "LightGBM, threshold lowered",
    }
    for method, name in names.items():
        mean = 100 * unseen.get_group(method).mean(numeric_only=True)
        found = f"{mean.accuracy:.1f}, at {mean.false_positive_rate:.1f}% false alarms"
        rows.append((f"{name}, KDDTest+", "", found, "43"))

    _table(
        {"Accuracy (%)": what, "Paper": theirs, "Ours": ours, "Notebook": _link(notebook)}
        for what, theirs, ours, notebook in rows
    )


def main_claims() -> None:
    """Each paper's main claims with their verdicts, and the count of each verdict over all."""
    claims = _result("claims")
    for paper, rows in claims[claims.main].groupby("paper", sort=False):
        _table(
            {paper: row.claim, "Verdict": f"[{row.verdict}]({NOTEBOOKS}/{row.notebook})"}
            for row in rows.itertuples()
        )
        print()
    counts = claims.verdict.value_counts().reindex(VERDICTS).dropna()
    print(
        f"Counting every table row and remark, there are [{len(claims)} claims]"
        "(notebooks/44_compare_claims.ipynb):",
        "; ".join(f"{verdict}, {count:.0f}" for verdict, count in counts.items()) + ".",
    )


def _race(row: pd.Series, when: str) -> str:
    """The speed-up at one of the three times, with ours and the peer's."""
    ours, theirs = (duration(row[f"{side}_{when}seconds"]) for side in ("our", "peer"))
    return f"**{_ratio(row[f'{when}speedup'])}** ({ours}, {theirs})"


def _target(target: float, speedup: float) -> str:
    return f"{target:,g}×, {'met' if speedup >= target else '**missed**'}"


def _gain(speedup: float) -> str:
    """A speed-up over an estimated time, to two digits."""
    return f"about {_ratio(float(f'{speedup:.2g}'))}"


def speed() -> None:
    """Each work against its closest rival, and then the gains that are not races."""
    races = _result("bench_peers").query("peer != 'skrebate'")  # fast-select is far closer
    closest = races.loc[races.groupby("work", sort=False).with_imports_speedup.idxmin()]
    _table(
        {
            "Work": row.work,
            "Fastest library tried": row.peer,
            "First call, with imports": _race(row, "with_imports_"),
            "Warm": _race(row, ""),
        }
        for _, row in closest.iterrows()
    )
    search, total = _result("bench_literal").speedup
    print(
        f"\n{_optimiser_counts()}\n\n"
        "Two larger gains are over the literal method, whose time is scaled up from a small run: "
        f"{_gain(search)} for the alignment search, over our own dense NumPy, and {_gain(total)} "
        "for an encrypted sum, over Paillier's cipher with one value a ciphertext."
    )


def hardware() -> None:
    print(f"The hardware: {_result('bench_peers').hardware[0]}.")


def peers() -> None:
    _table(
        {
            "Work": row.work,
            "Peer": row.peer,
            "First call": _race(row, "first_"),
            "With imports": _race(row, "with_imports_"),
            "Warm": _race(row, ""),
        }
        for _, row in _result("bench_peers").iterrows()
    )


def targets() -> None:
    times = {"": "warm", "first_": "first call", "with_imports_": "with imports"}

    def stated(row: pd.Series) -> str:
        return "; ".join(
            f"{name} {_target(row[f'{when}target'], row[f'{when}speedup'])}"
            for when, name in times.items()
            if pd.notna(row[f"{when}target"])
        )

    _table(
        {
            "Work": row.work,
            "Size": f"{row['size']:,}",
            "Peer": f"{row.peer} ({row.version})",
            "Target": stated(row) or "–",
            "MB: ours, theirs": f"{row.our_mb:z,.0f}, {row.peer_mb:z,.0f}".replace("nan", "–"),
        }
        for _, row in _result("bench_peers").iterrows()
    )


def literal() -> None:
    _table(
        {
            "Work": row.work,
            "Literal method": row.literal,
            "Its time, scaled up": (
                f"{duration(row.part_seconds)} × {row.scaled_by:,.0f} = "
                f"{row.literal_seconds / 60:,.0f} min"
            ),
            "Ours: first call, warm": (
                f"{duration(row.our_first_seconds)}, {duration(row.our_seconds)}"
            ),
            "Gain, warm": _gain(row.speedup),
            "Target": _target(row.target, row.speedup),
        }
        for row in _result("bench_literal").itertuples()
    )


def _optimiser_counts() -> str:
    better = _result("bench_optimiser_tests").better
    return (
        f"For equal evaluations, our optimisers find a better point than mealpy's in "
        f"{(better == 'ours').sum()} of {len(better)} comparisons, and a worse one in "
        f"{(better == 'mealpy').sum()}; the rest cannot be told apart."
    )


def optimisers() -> None:
    """On which problems each side's optimiser is the better."""

    _table(
        {
            "Optimiser": name,
            "Ours is better on": ", ".join(tests.problem[tests.better == "ours"]) or "–",
            "mealpy's is better on": ", ".join(tests.problem[tests.better == "mealpy"]) or "–",
        }
        for name, tests in _result("bench_optimiser_tests").groupby("optimiser", sort=False)
    )
    print(f"\n{_optimiser_counts()}")


def limits() -> None:
    _table(
        {"Limit": limit, "Measured": f"{measured:.3g}", "Target": f"{side} {target:g}"}
        for limit, measured, side, target in _result("bench_limits").itertuples(index=False)
    )


def checks() -> None:
    gains = _result("bench_literal").rename(columns={"literal": "peer"})
    _table(
        {
            "Work": row.work,
            "Against": row.peer,
            "Check": row.check,
            "Found": f"{row.gap:.1g}",
            "Allowed": f"{row.tolerance:g}",
        }
        for row in pd.concat([_result("bench_peers"), gains]).itertuples()
    )


def compilation() -> None:
    """The first calls of each side that left compiled code for a second process."""
    _table(
        {
            "First call of": f"{row.work}, {name}",
            "Empty cache": duration(row[f"{side}_first_seconds"]),
            "Filled cache": duration(row[f"{side}_cached_seconds"]),
        }
        for _, row in _result("bench_peers").drop_duplicates("work").iterrows()
        for side, name in {"our": "ours", "peer": row.peer}.items()
        if pd.notna(row[f"{side}_cached_seconds"])
    )


def growth() -> None:
    _table(
        {"Rows": work} | {f"{row.rows:,}": _cost(row.seconds, row.mb) for row in runs.itertuples()}
        for work, runs in _result("bench_growth").groupby("work", sort=False)
    )


def whole_files() -> None:
    _table(
        {
            "File": row.data,
            "Rows": f"{row.rows:,}",
            "Fit": _cost(row.fit_seconds, row.fit_mb),
            "Alignment on the sample": f"{row.sampled_alignment:.4f} ± {row.standard_error:.4f}",
            "On all pairs": f"{row.exact_alignment:.4f}",
            "The pass over all pairs": _cost(row.pass_seconds, row.pass_mb),
        }
        for row in _result("bench_mkelm").itertuples()
    )


def cluster() -> None:
    _table(
        {
            "Model": row.model,
            "Rows": f"{row.rows:,} ({row.parquet_mb:,.0f} MB)",
            "One process": duration(row.local_seconds),
            "Two workers": duration(row.cluster_seconds),
            "A worker's peak": f"{row.worker_mb:,.0f} of {row.worker_limit_mb:,} MB",
            "Gap in scores": f"{row.largest_gap:.1g}",
        }
        for row in _result("bench_cluster").itertuples()
    )


def projection() -> None:
    fits = _result("bench_cluster").set_index("model")
    _table(
        {"Model": model, "Measured, a row": f"{1e6 * each:.0f} core-µs"}
        | {f"{cores} cores": f"{1e9 * each / cores / 60:,.1f} min" for cores in (2, 64, 256)}
        for model, each in (2 * fits.cluster_seconds / fits.rows).items()
    )


def names(module_name: str) -> None:
    """A module's public names, with the first sentence of each docstring."""
    module = importlib.import_module(module_name)
    for name in sorted(module.__all__, key=str.lower):
        value = getattr(module, name)
        if inspect.ismodule(value) or not callable(value):
            continue
        summary = re.split(r"(?<=\.)\s+(?=[A-Z`])|\n\n", inspect.getdoc(value) or "")[0]
        print(f"- `{name}`: {' '.join(summary.split())}")
