"""The tables on adaptation in the README and the docs, from the results of notebook 47."""

import pandas as pd

from ids_core.compare.uncertainty import margin
from studies.shifts import DESIGN_SHIFTS, SHIFTS
from tools.quoted import _result, _table

METHODS = [
    *("no adaptation", "ours, in rounds", "ours, one batch", "ours, 5% wrong labels"),
    *("ours, random labels", "new labels alone", "LightGBM retrained", "LightGBM, own picks"),
    *("LightGBM, random labels", "transfer ELM", "all labels"),
]


def _at_100_labels() -> pd.DataFrame:
    """Each method's score with 100 labels, on the main shifts and on the mean of the held-out."""
    scores = _result("adaptation_scores")
    scores = scores[(scores["labels"] == 100) | scores["method"].isin([METHODS[0], METHODS[-1]])]
    found, rare = (scores[scores["attacks"] == attacks] for attacks in ("as found", "2%"))
    pairs = [name for name, shift in SHIFTS.items() if shift.source[0] == "netflow"]
    three = [name for name in pairs if "BoT" not in name]
    held_out = [name for name in SHIFTS if name not in DESIGN_SHIFTS]

    def mean(table: pd.DataFrame, names: list[str], score: str) -> pd.Series:
        return 100 * table[table["shift"].isin(names)].groupby("method")[score].mean()

    columns = {name: mean(found, [name], "accuracy") for name in held_out if name not in pairs}
    columns["NetFlow: UNSW, ToN, CSE"] = mean(found, three, "balanced_accuracy")
    columns["NetFlow: with BoT"] = mean(found, [*{*pairs} - {*three}], "balanced_accuracy")
    columns["2% attacks"] = mean(rare, held_out, "caught_at_equal_alarms")
    return pd.DataFrame(columns).loc[METHODS].map("{:.1f}".format)


def at_100_labels() -> None:
    _table({"Method": method, **row} for method, row in _at_100_labels().iterrows())


def headline() -> None:
    """The README's part of `at_100_labels`, with a row for each shift."""
    titles = {
        "no adaptation": "Not adapted",
        "ours, in rounds": "Adapted",
        "LightGBM retrained": "LightGBM, same labels",
        "all labels": "LightGBM, all labels",
    }
    scores = _at_100_labels().loc[list(titles)].rename(index=titles).drop(columns="2% attacks")
    _table({"Accuracy (%)": shift, **column} for shift, column in scores.items())


def leads() -> None:
    """Our lead at 100 labels on the mean of the held-out shifts, with its interval over seeds."""
    scores = _result("adaptation_scores").query("role == 'held out' and labels == 100")
    netflow = scores["shift"].map(lambda name: SHIFTS[name].source[0] == "netflow")
    scores = scores.assign(main=scores["balanced_accuracy"].where(netflow, scores["accuracy"]))
    found, rare = (scores[scores["attacks"] == attacks] for attacks in ("as found", "2%"))
    columns = {
        "All held-out shifts": (found, "main"),
        "Without those into BoT": (found[~found["shift"].str.endswith("BoT")], "main"),
        "2% attacks": (rare, "caught_at_equal_alarms"),
    }

    def lead(table: pd.DataFrame, score: str, peer: str) -> str:
        means = 100 * table.pivot_table(score, "seed", "method")
        points = means["ours, in rounds"] - means[peer]
        return f"{points.mean():+.1f} ± {margin(points):.1f}"

    _table(
        {"Lead over": peer} | {name: lead(*column, peer) for name, column in columns.items()}
        for peer in ("LightGBM retrained", "LightGBM, own picks", "new labels alone")
    )


def targets() -> None:
    """Each target beside what was measured. A miss is in bold."""

    def cell(value: float, least: float) -> str:
        return f"{100 * value:.2f}" if value >= least else f"**{100 * value:.2f} (missed)**"

    _table(
        {
            "With 100 labels (% or points)": target,
            "At least": f"{100 * least:g}",
            "In rounds": cell(rounds, least),
            "One batch": cell(batch, least),
        }
        for target, least, rounds, batch in _result("adaptation_targets").itertuples(index=False)
    )


def false_alarms() -> None:
    """The false-alarm rates that adapted detectors had, and how well they estimated them."""
    scores = _result("adaptation_scores").query("method == 'ours, in rounds' and labels == 100")
    rows = []
    for attacks, runs in scores.groupby("attacks", sort=False):
        actual, estimate = runs["false_positive_rate"], runs["expected_false_positive_rate"]
        rows.append(
            {
                "Attacks in the pool": attacks,
                "Median rate": f"{actual.median():.1%}",
                "Highest rate": f"{actual.max():.1%}",
                "Runs above 1%": f"{(actual > 0.01).mean():.0%}",
                "Runs above 3 times the estimate": f"{(actual > 3 * estimate).mean():.0%}",
            }
        )
    _table(rows)
