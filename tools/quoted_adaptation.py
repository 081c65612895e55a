"""The tables on adaptation in the docs, from the results of notebook 47."""

import pandas as pd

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


def harm() -> None:
    """How often each method loses ranking or adds false alarms, over all shifts and seeds."""
    scores, keys = _result("adaptation_scores"), ["shift", "attacks", "seed"]
    runs = scores.merge(scores.query("method == 'no adaptation'"), on=keys, suffixes=("", "_old"))
    runs["lost"] = runs["caught_at_equal_alarms_old"] - runs["caught_at_equal_alarms"]
    runs["added"] = runs["false_positive_rate"] - runs["false_positive_rate_old"].clip(lower=0.02)
    runs = runs[runs["method"].isin(["ours, in rounds", "LightGBM retrained"])]
    _table(
        {
            "Method": method,
            "Labels": labels,
            "Runs": len(own),
            "Lost over 3 points": f"{(own['lost'] > 0.03).mean():.0%}",
            "Most lost": f"{100 * own['lost'].max():.1f}",
            "Added false alarms": f"{(own['added'] > 0).mean():.0%}",
            "Most added": f"{100 * own['added'].max():.1f}",
        }
        for (method, labels), own in runs.query("labels <= 100").groupby(["method", "labels"])
    )


def losses() -> None:
    """The shifts on which our rounds lose balanced accuracy, on the mean of the seeds."""
    scores = _result("adaptation_scores").query("attacks == 'as found' and labels in (0, 100)")
    scores = scores[scores["role"] != "no shift"]
    means = 100 * scores.pivot_table("balanced_accuracy", "shift", "method")
    ours = means["ours, in rounds"]
    for peer in ("no adaptation", "LightGBM retrained"):
        behind = means[peer] - ours
        worst = [
            f"{name} ({points:.1f})" for name, points in behind[behind > 1].nlargest(3).items()
        ]
        most = f", most on {', '.join(worst)}" if worst else ""
        print(f"- than with {peer} on {(behind > 1).sum()} of {len(behind)} shifts{most}.")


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
