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
from studies.claims.rules import sensitivity_table


def _result(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / RESULTS / f"{name}.csv")


def _published(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / PUBLISHED / f"{name}.csv")


def _table(rows: Iterable[Mapping[str, object]]) -> None:
    first, *_ = rows = list(rows)
    for cells in [first, ["---"] * len(first), *(row.values() for row in rows)]:
        print("|", " | ".join(map(str, cells)), "|")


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


def headlines() -> None:
    """Each paper's headline figures beside ours."""
    proposed = "method == 'four kernels, alignment'"
    mkelm = _result("mkelm_tables").query(proposed).groupby("dataset").accuracy.agg(mean_sd)
    rows = [
        (f"1. Accuracy on {row.dataset}", f"{row.accuracy:.2f}", mkelm[row.dataset])
        for row in _published("mkelm_tables_5_7").query(proposed).itertuples()
    ]

    bounds = _result("fltrelm_sensitivity").query("claim == 'precision bounds'")
    held = bounds.measured.str.extract(r"(\d+ of \d+)")[0].set_axis(bounds.guess)
    ours = f"{held['none']} on our sample; {held['the sample']} on whole files"
    rows.append(("2. Bounds on precision that the means meet", "all", ours))

    winners = _result("dnn_winners").query("test == 'KDDTest+' and positive == 'attack'")
    paper = _published("dnn_scores").set_index(["test", "method"]).accuracy["KDDTest+"]
    for method, search in {"GP": "Bayesian search", "random": "random search"}.items():
        ours = mean_sd(winners.accuracy[winners.method == method])
        rows.append((f"3. Accuracy on KDDTest+, {search}", f"{paper[method]:.2f}", ours))
    _table(dict(zip(["Paper and headline", "Published", "Ours"], row, strict=True)) for row in rows)


def main_claims(paper: str) -> None:
    _table(
        {
            "The paper says": row.claim,
            "We find": row.measured,
            "Verdict": f"[{row.verdict}](../{NOTEBOOKS}/{row.notebook})",
        }
        for row in _result("claims").query("main and paper == @paper").itertuples()
    )


def sensitivity(paper: str) -> None:
    verdicts = sensitivity_table(_result(f"{paper}_sensitivity")).fillna("–")
    _table(
        {"Changed": "nothing" if guess == "none" else f"{guess}: {choice}", **row}
        for (guess, choice), row in verdicts.iterrows()
    )


def _race(row: pd.Series, when: str) -> str:
    """The speed-up at one of the three times, with ours and the peer's."""
    ours, theirs = (duration(row[f"{side}_{when}seconds"]) for side in ("our", "peer"))
    return f"**{_ratio(row[f'{when}speedup'])}** ({ours}, {theirs})"


def hardware() -> None:
    print(f"The hardware: {_result('bench_peers').hardware[0]}.")


def peers() -> None:
    _table(
        {
            "Work": row.work,
            "Peer": f"{row.peer} {row.version}",
            "First call": _race(row, "first_"),
            "With imports": _race(row, "with_imports_"),
            "Warm": _race(row, ""),
            "MB": f"{row.our_mb:z,.0f}, {row.peer_mb:z,.0f}".replace("nan", "–"),
        }
        for _, row in _result("bench_peers").iterrows()
    )


def speed() -> None:
    """The range of the speed-ups over each work's closest rival."""
    closest = _result("bench_peers").query("peer != 'skrebate'").groupby("work")
    warm, cold = (closest[column].min() for column in ("speedup", "with_imports_speedup"))
    print(
        "On two cores, with the answers compared, our methods are "
        f"{_ratio(warm.min())} to {_ratio(warm.max())} as fast as the fastest library that we "
        f"tried for each, or {_ratio(cold.min())} to {_ratio(cold.max())} on a first call with "
        "its imports."
    )


def other_gains() -> None:
    """What the optimisers find, and the speed-ups over an estimated time, to two digits."""
    better = _result("bench_optimiser_tests").better
    search, total = (_ratio(float(f"{gain:.2g}")) for gain in _result("bench_literal").speedup)
    print(
        "For equal evaluations, our optimisers find a better point than mealpy's in "
        f"{(better == 'ours').sum()} of {len(better)} comparisons, and a worse one in "
        f"{(better == 'mealpy').sum()}; the rest cannot be told apart.\n\n"
        "Two gains are over the literal method, whose time is scaled up from a small run: about "
        f"{search} for the alignment search, over our own dense NumPy, and about {total} for an "
        "encrypted sum, over Paillier's cipher with one value a ciphertext."
    )


def growth() -> None:
    _table(
        {"Rows": work} | {f"{row.rows:,}": _cost(row.seconds, row.mb) for row in runs.itertuples()}
        for work, runs in _result("bench_growth").groupby("work", sort=False)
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


def names(module_name: str) -> None:
    """A module's public names, with the first sentence of each docstring."""
    module = importlib.import_module(module_name)
    for name in sorted(module.__all__, key=str.lower):
        value = getattr(module, name)
        if inspect.ismodule(value) or not callable(value):
            continue
        summary = re.split(r"(?<=\.)\s+(?=[A-Z`])|\n\n", inspect.getdoc(value) or "")[0]
        print(f"- `{name}`: {' '.join(summary.split())}")
