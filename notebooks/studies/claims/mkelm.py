"""The claims of the multiple-kernel ELM paper."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from studies.claims.rules import (
    Claim,
    Finding,
    Interval,
    Reader,
    all_of,
    beats,
    gains,
    listed,
    matches,
    paired,
    per_dataset,
    reaches,
    self_consistent,
    unchecked,
    weighed,
)
from studies.mkelm import OVERLAP

PROPOSED, SINGLE = "four kernels, alignment", "one kernel, alignment"
DEPENDENT = "four kernels, accuracy"
SAMPLE, PERIOD = "the sample and the bins", "Kyoto's traffic of 2015, for that of 2006 to 2009"
SEARCH = "the sample, the bins, and the widths' range and scale"
CODING = "the widths' range and scale, and GA's coding"
OPTIMISERS = ("pso", "ga", "gwo", "ba", "de")  # the paper's five
NEAR_OPTIMUM, NEAR_ALIGNMENT, NEAR_SHARE = 0.95, 0.03, 0.05
DRAW = ["dataset", "seed"]

Overlap = Mapping[str, float]


def claims(read: Reader, published: Reader) -> Iterator[Claim]:
    for part in (_main, _tables, _kernels, _baselines, _fitness, _optimisers):
        yield from part(read, published)


def judge_accuracy(runs: pd.DataFrame, table: pd.DataFrame, overlap: Overlap) -> dict[str, Finding]:
    """The proposed method's accuracy and its lead over one kernel, against Tables 5 to 7."""
    ours, printed = paired(runs, "accuracy", DRAW), paired(table, "accuracy", ["dataset"]) / 100
    kdd = [
        reaches(ours[PROPOSED][name].to_frame(name), {name: figure}, overlap=overlap[name])
        for name, figure in printed[PROPOSED].drop("Kyoto").items()
    ]
    lead, claimed = ours[PROPOSED] - ours[SINGLE], printed[PROPOSED] - printed[SINGLE]
    return {
        "KDD accuracy": all_of(kdd),
        "four beat one": _on_each_set(beats, lead, overlap),
        "size of gain": _on_each_set(partial(gains, paper=dict(claimed)), lead, overlap),
    }


def judge_parity(runs: pd.DataFrame, overlap: Overlap) -> Finding:
    """The search by alignment against the search by accuracy."""
    ours = paired(runs, "accuracy", DRAW)
    return _on_each_set(matches, ours[PROPOSED] - ours[DEPENDENT], overlap)


def judge_optimisers(searches: pd.DataFrame) -> Finding:
    """Whether each search finds the best kernel. No test rows are used, so none overlap."""
    runs = _largest(_papers_five(searches))
    share = runs["alignment"] / (runs["alignment"] + runs["shortfall"])
    reached = [Interval.of(part) for _, part in share.groupby([runs["method"], runs["dataset"]])]
    low, mean, high = map(min, zip(*reached, strict=True))
    measured = f"the worst reaches {mean:.1%} of the best alignment (we ask for {NEAR_OPTIMUM:.0%})"
    return weighed(low >= NEAR_OPTIMUM, high < NEAR_OPTIMUM, measured, "as stated")


def _main(read: Reader, published: Reader) -> Iterator[Claim]:
    runs, table = read("mkelm_tables"), published("mkelm_tables_5_7")
    accuracy, direction, size = judge_accuracy(runs, table, OVERLAP).values()
    kyoto = "dataset == 'Kyoto' and method == @PROPOSED"
    ours, theirs = runs.query(kyoto)["accuracy"].mean(), table.query(kyoto)["accuracy"].item()
    beside = f"Kyoto, judged apart, is from later years: {100 * ours:.2f} (paper {theirs:.2f})"
    accuracy = accuracy._replace(measured=f"{accuracy.measured}. {beside}")
    says = "The multiple-kernel ELM detects attacks in KDD99 and NSL-KDD with about 99% accuracy"
    yield Claim("Tables 5-6", says, accuracy, 13, SAMPLE, main=True)
    says = "Four Gaussian kernels classify better than one"
    yield Claim("§5.3", says, direction, 15, SEARCH, main=True)
    says = "Four kernels gain 0.24 to 1.24 points of accuracy over one"
    yield Claim("Tables 5-7", says, size, 15, SEARCH, main=True)

    parity, seconds = judge_parity(runs, OVERLAP), paired(runs, "train_seconds", DRAW)
    saved = (1 - seconds[PROPOSED] / seconds[DEPENDENT]).dropna()
    measured = f"{parity.measured}; in {saved.mean():.0%} less time"
    finding = all_of([parity, beats(per_dataset(saved))], measured)
    says = "Choosing the kernel by alignment is quicker than by accuracy, and comparably accurate"
    yield Claim("Abstract", says, finding, 13, "a subsample for the search by accuracy", main=True)
    says = "Any of five nature-inspired optimisers finds the best kernel, given enough tries"
    yield Claim("Abstract", says, judge_optimisers(read("mkelm_search")), 12, SEARCH, main=True)


def _tables(read: Reader, published: Reader) -> Iterator[Claim]:
    runs = read("mkelm_tables").groupby(["dataset", "method"])
    scores = ["accuracy", "detection_rate", "false_positive_rate", "f1"]
    for _, row in published("mkelm_tables_5_7").iterrows():
        ours = runs.get_group((row.dataset, row.method))
        finding = reaches(ours, dict(row[scores] / 100), overlap=OVERLAP[row.dataset])
        method = row.method.replace(", ", " by ")
        says = f"{row.dataset}, {method}: accuracy {row.accuracy:.2f}, and three more rates"
        guess = PERIOD if row.dataset == "Kyoto" else SAMPLE
        yield Claim(f"Table {row.table}", says, finding, 13, guess)


def _kernels(read: Reader, published: Reader) -> Iterator[Claim]:
    printed = paired(published("mkelm_tables_5_7"), "train_seconds", ["dataset"])
    saved = 1 - printed[PROPOSED] / printed[DEPENDENT]
    close = abs(saved.mean() - 0.4) <= NEAR_SHARE
    finding = self_consistent(close, f"its own tables give {listed(saved, '.0%')}")
    yield Claim("§5.3", "Searching by alignment saves about 40% of the time", finding, 13)
    tried = read("mkelm_alignment_accuracy").groupby(DRAW)[["alignment", "accuracy"]]
    link = tried.apply(lambda rows: rows["alignment"].corr(rows["accuracy"], method="spearman"))
    says = "A kernel with a higher alignment is a better one (rank correlation with accuracy)"
    yield Claim("§4.2", says, _on_each_set(partial(beats, scale=1), link, OVERLAP), 15, SEARCH)
    finding = unchecked("A derivation. We did not time the two searches as the rows grow.")
    yield Claim("§4.4", "Alignment lowers a candidate's cost from cubic to quadratic", finding, 10)


def _baselines(read: Reader, published: Reader) -> Iterator[Claim]:
    runs, table = read("mkelm_baselines"), published("mkelm_table_8").set_index("method")
    borrowed, overlap = "the sample, the bins and the classifiers' settings", OVERLAP["KDD99"]
    for method, row in table.iterrows():
        printed = {"f1": 0} | dict(row / 100)  # F1 comes first, so that it is always shown.
        finding = reaches(runs[runs["method"] == method], printed, overlap=overlap)
        says = f"{method} on KDD99: F1 {row.f1:.2f}, two more rates and five recalls"
        yield Claim("Table 8", says, finding, 14, SAMPLE if method == "MKELM" else borrowed)
    f1 = paired(runs, "f1", ["seed"])
    leads = {f"against {name}": f1["MKELM"] - f1[name] for name in table.index.drop("MKELM")}
    says = "MKELM's F1 is comparable with the others'"
    yield Claim("§5.3", says, matches(leads, overlap=overlap), 14, borrowed)
    recalls = runs.filter(like="recall_")
    gap = recalls.drop(columns="recall_u2r").min(axis=1) - recalls["recall_u2r"]
    gaps = {str(name): part for name, part in gap.groupby(runs["method"], sort=False)}
    says = "U2R has the lowest recall (the next lowest class's lead)"
    yield Claim("§5.3", says, beats(gaps, digits=0, overlap=overlap), 14, SAMPLE)
    alarms = paired(runs, "false_positive_rate", ["seed"])
    excess = {f"over {name}": alarms["SVM"] - alarms[name] for name in table.index.drop("SVM")}
    says = "The SVM has the most false positives"
    yield Claim("§5.3", says, beats(excess, overlap=overlap), 14, borrowed)
    best = table.filter(like="recall_").idxmax() == "SVM"
    measured = f"in Table 8 it is best in {best.sum()} of {len(best)} classes"
    yield Claim("§5.3", "The SVM is best in each class", self_consistent(best.all(), measured), 14)


def _fitness(read: Reader, published: Reader) -> Iterator[Claim]:
    runs = _papers_five(read("mkelm_search"))
    most, least = (
        part.groupby(DRAW)["alignment"].mean() for part in (_largest(runs), _smallest(runs))
    )
    for _, row in published("mkelm_fitness").iterrows():
        ours = Interval.of(most[row.dataset], OVERLAP[row.dataset])
        below, above = (np.inf, 0) if row.relation == "at most" else (NEAR_ALIGNMENT,) * 2
        low, high = row.alignment - below, row.alignment + above
        within, measured = low <= ours.low and ours.high <= high, ours.shown(1, 3, "")
        finding = weighed(within, ours.high < low, measured, "as stated", exceeded=ours.low > high)
        says = f"The best alignment on {row.dataset} is {row.relation} {row.alignment:.2f}"
        yield Claim("Fig. 4", says, finding, 12, SEARCH)
    finding = beats({"by": most["KDD99"] - most["NSL-KDD"]}, 1, 3, overlap=OVERLAP["KDD99"])
    says = "Alignment is lower on NSL-KDD than on KDD99"
    yield Claim("Fig. 4", says, finding, 12, SEARCH)
    finding = beats(per_dataset(most - least), 1, 3)
    yield Claim("Fig. 3-4", "Alignment rises with agents and iterations", finding, 12, SEARCH)

    ga, linear = (
        _smallest(part).query("method == 'GA' and dataset != 'Kyoto'").set_index(DRAW)["alignment"]
        for part in (runs, _papers_five(read("mkelm_search_spaces").query("space == 'linear'")))
    )
    measured = (
        f"{listed(ga.groupby('dataset').mean(), '+.2f')}. With widths on a linear scale: "
        f"{listed(linear.groupby('dataset').mean(), '+.2f')}"
    )
    finding = beats(per_dataset(-ga))._replace(measured=measured)
    says = "GA's alignment is negative on both KDD sets with the smallest search"
    yield Claim("Fig. 3", says, finding, 12, CODING)


def _optimisers(read: Reader, published: Reader) -> Iterator[Claim]:
    by_set = _papers_five(read("mkelm_search")).pivot_table("alignment", DRAW, "method")
    mean = by_set.groupby("seed").mean()

    def leads(name: str, others: list[str]) -> dict[str, pd.Series]:
        return {f"over {other}": mean[name] - mean[other] for other in others}

    behind = {name: mean[name] - mean["GA"] for name in mean.columns.drop("GA")}
    says = "GA searches least well (the others' lead in alignment, over the whole grid)"
    yield Claim("§6", says, beats(behind, 1, 4), 12, CODING)
    finding = beats(leads("GWO", ["PSO", "GA", "BA", "DE"]), 1, 4)
    yield Claim("§6", "GWO searches best (its lead in alignment)", finding, 12, SEARCH)
    finding = beats(leads("PSO", ["GA", "BA", "DE"]), 1, 4)
    yield Claim("§5.3", "PSO has a clear advantage, except over GWO", finding, 12, SEARCH)
    finding = beats(per_dataset(by_set["DE"] - by_set["GA"]), 1, 4)
    yield Claim("§5.3", "DE searches better than GA on all three sets", finding, 12, CODING)
    finding = matches(
        {f"{name} less PSO, × 100:": mean[name] - mean["PSO"] for name in ("GWO", "BA")}
    )
    yield Claim("§5.3", "GWO and BA reach an alignment comparable with PSO's", finding, 12, SEARCH)
    finding = unchecked("These are times of its MATLAB code. Ours all make as many evaluations.")
    yield Claim("Fig. 3-4", "PSO is nearly the slowest, and GWO nearly the fastest", finding, 12)


def _on_each_set(rule: Callable[..., Finding], lead: pd.Series, overlap: Overlap) -> Finding:
    parts = per_dataset(lead).items()
    return all_of(rule({name: part}, overlap=overlap[name]) for name, part in parts)


def _papers_five(runs: pd.DataFrame) -> pd.DataFrame:
    runs = runs[runs["method"].isin(OPTIMISERS)]
    return runs.assign(
        method=runs["method"].str.upper(), budget=runs["iterations"] * runs["population"]
    )


def _largest(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs["budget"] == runs["budget"].max()]


def _smallest(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs["budget"] == runs["budget"].min()]
