"""The claims of the multiple-kernel ELM paper."""

from collections.abc import Iterator

import pandas as pd

from ids_core.compare.uncertainty import margin
from ids_core.lab.tables import mean_sd
from studies.claims.rules import (
    NOT_REPRODUCED,
    REPRODUCED,
    Claim,
    Finding,
    Reader,
    beats,
    listed,
    matches,
    paired,
    per_dataset,
    printed_rightly,
    reaches,
    self_consistent,
    unchecked,
    weighed,
)

PROPOSED, SINGLE = "four kernels, alignment", "one kernel, alignment"
DEPENDENT = "four kernels, accuracy"
SAMPLE, PERIOD = "the sample and the bins", "Kyoto's period"
SEARCH = "the sample, the bins, and the widths' range and scale"
CODING = "the widths' range and scale, and GA's coding"
OPTIMISERS = ("pso", "ga", "gwo", "ba", "de")  # the paper's five
NEAR_OPTIMUM, NEAR_ALIGNMENT, NEAR_SHARE = 0.95, 0.03, 0.05
DRAW = ["dataset", "seed"]


def claims(read: Reader, published: Reader) -> Iterator[Claim]:
    for part in (_main, _tables, _kernels, _baselines, _fitness, _optimisers):
        yield from part(read, published)


def _main(read: Reader, published: Reader) -> Iterator[Claim]:
    runs = read("mkelm_tables")
    accuracy, seconds = paired(runs, "accuracy", DRAW), paired(runs, "train_seconds", DRAW)
    table = paired(published("mkelm_tables_5_7"), "accuracy", ["dataset"])
    printed = table[PROPOSED]
    ours = accuracy[PROPOSED].groupby("dataset").mean()
    finding = _all_of(
        [
            reaches(accuracy.loc[[name]], {PROPOSED: theirs / 100})
            for name, theirs in printed.items()
        ],
        "; ".join(f"{name} {ours[name]:.2%} (paper {printed[name]:.2f}%)" for name in ours.index),
    )
    says = "The multiple-kernel ELM tells attacks from normal traffic with about 99% accuracy"
    yield Claim("Tables 5-7", says, finding, 13, f"{PERIOD}, {SAMPLE}", main=True)

    lead, claimed = accuracy[PROPOSED] - accuracy[SINGLE], printed - table[SINGLE]
    gains = 100 * lead.groupby("dataset").mean()
    parts = [beats({name: part}) for name, part in per_dataset(lead).items()]
    clear = sum(part.verdict == REPRODUCED for part in parts)
    finding = _all_of(
        parts,
        f"accuracy changes by {gains.min():+z.2f} to {gains.max():+z.2f} points (paper "
        f"{claimed.min():+.2f} to {claimed.max():+.2f}); the gain is beyond chance on {clear} of "
        f"{len(parts)} data sets",
    )
    says = "Four Gaussian kernels classify better than one"
    yield Claim("§5.3", says, finding, 15, SAMPLE, main=True)

    lead = (accuracy[PROPOSED] - accuracy[DEPENDENT]).dropna()
    saved = (1 - seconds[PROPOSED] / seconds[DEPENDENT]).dropna()
    gains, savings = 100 * lead.groupby("dataset").mean(), saved.groupby("dataset").mean()
    finding = _all_of(
        [matches(per_dataset(lead)), beats(per_dataset(saved))],
        f"accuracy changes by {gains.min():+z.2f} to {gains.max():+z.2f} points, "
        f"in {savings.min():.0%} to {savings.max():.0%} less time",
    )
    says = (
        "Choosing the kernel by its alignment with the labels is about as accurate as "
        "training a classifier for each candidate, and quicker"
    )
    yield Claim("Abstract", says, finding, 13, "a subsample for the search by accuracy", main=True)

    largest = _largest(_searches(read))
    share = largest["alignment"] / (largest["alignment"] + largest["shortfall"])
    reached = share.groupby([largest["method"], largest["dataset"]]).agg(["mean", margin])
    finding = weighed(
        (reached["mean"] - reached["margin"]).min() >= NEAR_OPTIMUM,
        (reached["mean"] + reached["margin"]).min() < NEAR_OPTIMUM,
        f"each reaches at least {reached['mean'].min():.1%} of the best possible alignment, "
        "on average, with the widths on a logarithmic scale",
        "as stated",
    )
    says = "Any of five nature-inspired optimisers finds the best kernel, given enough tries"
    yield Claim("Abstract", says, finding, 12, SEARCH, main=True)


def _tables(read: Reader, published: Reader) -> Iterator[Claim]:
    runs = read("mkelm_tables").groupby(["dataset", "method"])
    scores = ["accuracy", "detection_rate", "false_positive_rate", "f1"]
    kyoto = read("mkelm_kyoto").groupby("period")["MKELM"].mean()
    periods = ", ".join(f"{100 * accuracy:.2f} for {period}" for period, accuracy in kyoto.items())
    for _, row in published("mkelm_tables_5_7").iterrows():
        finding = reaches(runs.get_group((row.dataset, row.method)), dict(row[scores] / 100))
        method = row.method.replace(", ", " by ")
        says = f"{row.dataset}, {method}: accuracy {row.accuracy:.2f}, and three more rates"
        guess = SAMPLE
        if row.dataset == "Kyoto":
            guess = f"{PERIOD} (we get {periods})" if row.method == PROPOSED else PERIOD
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
    yield Claim("§4.2", says, beats(per_dataset(link), scale=1), 15, SEARCH)
    finding = unchecked("A derivation. We did not time the two searches as the rows grow.")
    yield Claim("§4.4", "Alignment lowers a candidate's cost from cubic to quadratic", finding, 10)


def _baselines(read: Reader, published: Reader) -> Iterator[Claim]:
    runs, table = read("mkelm_baselines"), published("mkelm_table_8").set_index("method")
    borrowed = "the sample, the bins and the classifiers' settings"
    for method, row in table.iterrows():
        finding = reaches(runs[runs["method"] == method], {"f1": 0} | dict(row / 100))
        says = f"{method} on KDD99: F1 {row.f1:.2f}, two more rates and five recalls"
        yield Claim("Table 8", says, finding, 14, SAMPLE if method == "MKELM" else borrowed)
    f1 = paired(runs, "f1", ["seed"])
    leads = {f"against {name}": f1["MKELM"] - f1[name] for name in table.index.drop("MKELM")}
    yield Claim("§5.3", "MKELM's F1 is comparable with the others'", matches(leads), 14, borrowed)
    recalls = runs.filter(like="recall_")
    gap = recalls.drop(columns="recall_u2r").min(axis=1) - recalls["recall_u2r"]
    gaps = {str(name): part for name, part in gap.groupby(runs["method"], sort=False)}
    says = "U2R has the lowest recall (the next lowest class's lead)"
    yield Claim("§5.3", says, beats(gaps, digits=0), 14, SAMPLE)
    alarms = paired(runs, "false_positive_rate", ["seed"])
    excess = {f"over {name}": alarms["SVM"] - alarms[name] for name in table.index.drop("SVM")}
    yield Claim("§5.3", "The SVM has the most false positives", beats(excess), 14, borrowed)
    best = table.filter(like="recall_").idxmax() == "SVM"
    measured = f"in Table 8 it is best in {best.sum()} of {len(best)} classes"
    yield Claim("§5.3", "The SVM is best in each class", printed_rightly(best.all(), measured), 14)


def _fitness(read: Reader, published: Reader) -> Iterator[Claim]:
    runs = _searches(read)
    most, least = (
        part.groupby(DRAW)["alignment"].mean() for part in (_largest(runs), _smallest(runs))
    )
    for _, row in published("mkelm_fitness").iterrows():
        ours = most[row.dataset]
        gap = ours.mean() - row.alignment
        excess = gap if row.relation == "at most" else abs(gap) - NEAR_ALIGNMENT
        error = margin(ours)
        finding = weighed(excess <= -error, excess > error, mean_sd(ours, 1, 3), "as stated")
        says = f"The best alignment on {row.dataset} is {row.relation} {row.alignment:.2f}"
        yield Claim("Fig. 4", says, finding, 12, SEARCH)
    lead = most["KDD99"] - most["NSL-KDD"]
    says = "Alignment is lower on NSL-KDD than on KDD99"
    yield Claim("Fig. 4", says, beats({"KDD99 leads by": lead}, 1, 3), 12, SEARCH)
    finding = beats(per_dataset(most - least), 1, 3)
    yield Claim("Fig. 3-4", "Alignment rises with agents and iterations", finding, 12, SEARCH)

    ga, linear = (
        _smallest(part).query("method == 'GA' and dataset != 'Kyoto'").set_index(DRAW)["alignment"]
        for part in (runs, _searches(read, "mkelm_search_spaces").query("space == 'linear'"))
    )
    measured = (
        f"{listed(ga.groupby('dataset').mean(), '+.2f')}. With widths on a linear scale: "
        f"{listed(linear.groupby('dataset').mean(), '+.2f')}"
    )
    finding = beats(per_dataset(-ga))._replace(measured=measured)
    says = "GA's alignment is negative on both KDD sets with the smallest search"
    yield Claim("Fig. 3", says, finding, 12, CODING)


def _optimisers(read: Reader, published: Reader) -> Iterator[Claim]:
    by_set = _searches(read).pivot_table("alignment", DRAW, "method")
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


def _all_of(findings: list[Finding], measured: str) -> Finding:
    """A claim with several parts needs evidence for each, and fails on evidence against any."""
    verdicts = {finding.verdict for finding in findings}
    return weighed(verdicts == {REPRODUCED}, NOT_REPRODUCED in verdicts, measured, findings[0].rule)


def _searches(read: Reader, name: str = "mkelm_search") -> pd.DataFrame:
    runs = read(name)
    runs = runs[runs["method"].isin(OPTIMISERS)]
    return runs.assign(
        method=runs["method"].str.upper(), budget=runs["iterations"] * runs["population"]
    )


def _largest(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs["budget"] == runs["budget"].max()]


def _smallest(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs["budget"] == runs["budget"].min()]
