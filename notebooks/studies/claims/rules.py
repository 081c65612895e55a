"""How a claim gets its verdict. Scores are fractions, and are shown as percentages.

Every interval is a 95% t-interval over the runs. Where runs are folds or resplits of the same rows,
pass `overlap`, the ratio of test rows to training rows, which widens it as `margin` describes.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from ids_core.compare.uncertainty import margin

REPRODUCED, EXCEEDED, INCONCLUSIVE = "reproduced", "exceeded", "inconclusive"
NOT_REPRODUCED, INCONSISTENT = "not reproduced", "inconsistent"
# A claim with several parts takes the last of these that any part has.
VERDICTS = (REPRODUCED, EXCEEDED, INCONCLUSIVE, NOT_REPRODUCED, INCONSISTENT)
NO_VERDICT = ""
MARGIN = 0.005
LOWER_IS_BETTER = ("false_positive_rate",)
CAPITALS = ("f1", "r2l", "u2r")

Reader = Callable[[str], pd.DataFrame]


class Finding(NamedTuple):
    """What we measured, in words and numbers; the verdict; and the rule that gave it."""

    measured: str
    verdict: str
    rule: str


class Claim(NamedTuple):
    """Something that a paper says, and what we found.

    `guess` names the data, equations or settings that we had to supply. `main` marks the few claims
    that the paper was written to make.
    """

    where: str
    says: str
    finding: Finding
    notebook: int
    guess: str = ""
    main: bool = False


class Interval(NamedTuple):
    low: float
    mean: float
    high: float

    @classmethod
    def of(cls, runs: pd.Series, overlap: float = 0) -> "Interval":
        if runs.isna().all():
            raise ValueError(f"No stored result gives {runs.name}: run its notebook again.")
        mean, error = runs.mean(), margin(runs.dropna(), overlap)
        return cls(mean - error, mean, mean + error)

    def shown(self, scale: float = 100, digits: int = 2, sign: str = "+") -> str:
        low, mean, high = (scale * value for value in self)
        return f"{mean:{sign}z.{digits}f} [{low:z.{digits}f}, {high:z.{digits}f}]"


def reaches(runs: pd.DataFrame, paper: Mapping[str, float], *, overlap: float = 0) -> Finding:
    """A printed figure: each score's interval lies within half a point of it, on either side.

    An interval wholly beyond that margin is exceeded if it is better, and not reproduced if it is
    worse. The first score is always shown, and the others where they decide the verdict.
    """
    parts = []
    for score, printed in paper.items():
        ours = Interval.of(runs[score], overlap)
        sign = -1 if score in LOWER_IS_BETTER else 1
        low, _, high = sorted(sign * (value - printed) for value in ours)
        measured = f"{_spelled(score)} {ours.shown(sign='')} (paper {100 * printed:.2f})"
        within = low >= -MARGIN and high <= MARGIN
        parts.append(weighed(within, high < -MARGIN, measured, "figure", exceeded=low > MARGIN))
    whole = all_of(parts)
    deciding = [part for part in parts[1:] if part.verdict == whole.verdict != REPRODUCED]
    return all_of([parts[0], *deciding])


def beats(
    leads: Mapping[str, pd.Series], scale: float = 100, digits: int = 2, *, overlap: float = 0
) -> Finding:
    """A direction: each series of paired differences has its interval wholly above zero.

    An interval wholly below zero is evidence against the claim.
    """
    return all_of(
        weighed(lead.low > 0, lead.high < 0, f"{name} {lead.shown(scale, digits)}", "direction")
        for name, lead in _intervals(leads, overlap)
    )


def gains(
    leads: Mapping[str, pd.Series], paper: Mapping[str, float], *, overlap: float = 0
) -> Finding:
    """A size: each interval of paired differences includes the paper's gain, and excludes zero.

    An interval wholly below the paper's gain is evidence against the claim, whatever its direction.
    """
    return all_of(
        weighed(
            0 < lead.low <= paper[name] <= lead.high,
            lead.high < paper[name],
            f"{name} {lead.shown()} (paper {100 * paper[name]:+.2f})",
            "size",
            exceeded=lead.low > paper[name],
        )
        for name, lead in _intervals(leads, overlap)
    )


def matches(leads: Mapping[str, pd.Series], *, overlap: float = 0) -> Finding:
    """Parity: no interval of paired differences reaches below minus half a point.

    An interval wholly below that is evidence against the claim.
    """
    return all_of(
        weighed(lead.low >= -MARGIN, lead.high < -MARGIN, f"{name} {lead.shown()}", "parity")
        for name, lead in _intervals(leads, overlap)
    )


def weighed(
    supported: object, refuted: object, measured: str, rule: str, *, exceeded: object = False
) -> Finding:
    """A claim about a noisy quantity, which is inconclusive without evidence either way."""
    outcomes = {EXCEEDED: exceeded, REPRODUCED: supported, NOT_REPRODUCED: refuted}
    return Finding(measured, next((v for v in outcomes if outcomes[v]), INCONCLUSIVE), rule)


def holds(condition: object, measured: str, rule: str = "as stated") -> Finding:
    """A bound or a count that our results satisfy or not, by more than chance could change."""
    return weighed(condition, not condition, measured, rule)


def all_of(findings: Iterable[Finding], measured: str = "") -> Finding:
    """A claim with several parts needs evidence for each, and fails on evidence against any."""
    texts, verdicts, rules = zip(*findings, strict=True)
    rule = " and ".join(dict.fromkeys(rules))
    return Finding(measured or "; ".join(texts), max(verdicts, key=VERDICTS.index), rule)


def self_consistent(condition: object, measured: str) -> Finding:
    """A check of the paper against itself. Passing it reproduces nothing, so earns no verdict."""
    return Finding(measured, NO_VERDICT if condition else INCONSISTENT, "arithmetic")


def unchecked(reason: str) -> Finding:
    return Finding(reason, NO_VERDICT, "none")


def sensitivity_rows(guess: str, choice: str, findings: Mapping[str, Finding]) -> list[dict]:
    """The rows of a paper's sensitivity result for one choice in place of one of our guesses.

    `findings` is keyed by a short name for each main claim that the choice can affect. The first
    rows of a result are those of our own choices, with "none" as their `guess`.
    """
    return [
        {"guess": guess, "choice": choice, "claim": claim} | finding._asdict()
        for claim, finding in findings.items()
    ]


def sensitivity_table(rows: pd.DataFrame, values: str = "verdict") -> pd.DataFrame:
    """A row for each choice and a column for each claim. A verdict that changes is in capitals."""
    changed = rows["verdict"] != rows.groupby("claim")["verdict"].transform("first")
    marked = rows.assign(verdict=rows["verdict"].mask(changed, rows["verdict"].str.upper()))
    table = marked.pivot_table(values, ["guess", "choice"], "claim", aggfunc="first", sort=False)
    order = pd.MultiIndex.from_frame(rows[["guess", "choice"]].drop_duplicates())
    return table.reindex(order).rename_axis(index=["guess changed", "to"], columns=None)


def paired(runs: pd.DataFrame, score: str, on: list[str]) -> pd.DataFrame:
    """A column for each method, and a row for each value of `on`, which they share."""
    return runs.pivot(index=on, columns="method", values=score)


def per_dataset(lead: pd.Series) -> dict[str, pd.Series]:
    return {str(name): part for name, part in lead.groupby("dataset", sort=False)}


def listed(values: pd.Series, form: str) -> str:
    """Each label of the index, then its value."""
    return "; ".join(f"{name} {value:{form}}" for name, value in values.items())


def _intervals(leads: Mapping[str, pd.Series], overlap: float) -> list[tuple[str, Interval]]:
    return [(name, Interval.of(runs, overlap)) for name, runs in leads.items()]


def _spelled(score: str) -> str:
    return " ".join(word.upper() if word in CAPITALS else word for word in score.split("_"))
