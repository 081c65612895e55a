"""The claims of the multiple-kernel ELM paper."""

from collections.abc import Iterator

from ids_core.lab.tables import mean_sd
from ids_core.studies.claims.rules import (
    Claim,
    Reader,
    beats,
    holds,
    listed,
    matches,
    paired,
    per_dataset,
    reaches,
    self_consistent,
    unchecked,
)

PROPOSED, SINGLE = "four kernels, alignment", "one kernel, alignment"
DEPENDENT = "four kernels, accuracy"
SAMPLE, PERIOD = "the sample and the bins", "Kyoto's period"
SEARCH = "the bins and the widths' range"
OPTIMISERS = ("pso", "ga", "gwo", "ba", "de")  # the paper's five
NEAR_OPTIMUM, NEAR_ALIGNMENT, NEAR_SHARE = 0.95, 0.03, 0.05


def claims(read: Reader, published: Reader) -> Iterator[Claim]:
    for part in (_tables, _kernels, _baselines, _fitness, _optimisers):
        yield from part(read, published)


def _tables(read: Reader, published: Reader) -> Iterator[Claim]:
    runs = read("mkelm_tables").groupby(["dataset", "method"])
    scores = ["accuracy", "detection_rate", "false_positive_rate", "f1"]
    kyoto = read("mkelm_kyoto").groupby("period")["MKELM"].mean()
    periods = ", ".join(f"{100 * accuracy:.2f} for {period}" for period, accuracy in kyoto.items())
    for _, row in published("mkelm_tables_5_7").iterrows():
        finding = reaches(runs.get_group((row.dataset, row.method)), dict(row[scores] / 100))
        method = row.method.replace(", ", " by ")
        says = f"{row.dataset}, {method}: {row.accuracy:.2f}, and three more rates"
        guess = SAMPLE
        if row.dataset == "Kyoto":
            guess = f"{PERIOD} (we get {periods})" if row.method == PROPOSED else PERIOD
        yield Claim(f"Table {row.table}", says, finding, 13, guess)


def _kernels(read: Reader, published: Reader) -> Iterator[Claim]:
    runs, on = read("mkelm_tables"), ["dataset", "seed"]
    accuracy, seconds = paired(runs, "accuracy", on), paired(runs, "train_seconds", on)
    finding = beats(per_dataset(accuracy[PROPOSED] - accuracy[SINGLE]))
    yield Claim("§5.3", "Four kernels are more accurate than one", finding, 15, SAMPLE)
    finding = matches(per_dataset(accuracy[PROPOSED] - accuracy[DEPENDENT]))
    says = "Searching by alignment is about as accurate as searching by accuracy"
    yield Claim("§5.3", says, finding, 13, "a subsample for the search by accuracy")
    saved = (1 - seconds[PROPOSED] / seconds[DEPENDENT]).groupby("dataset").mean()
    finding = holds((saved > 0).all(), f"time saved: {listed(saved, '.0%')}")
    yield Claim("§5.3", "Searching by alignment saves training time", finding, 13)
    printed = paired(published("mkelm_tables_5_7"), "train_seconds", ["dataset"])
    saved = 1 - printed[PROPOSED] / printed[DEPENDENT]
    close = abs(saved.mean() - 0.4) <= NEAR_SHARE
    finding = self_consistent(close, f"its own tables give {listed(saved, '.0%')}")
    yield Claim("§5.3", "The time saved is about 40%", finding, 13)
    tried = read("mkelm_alignment_accuracy").groupby(on)[["alignment", "accuracy"]]
    link = tried.apply(lambda rows: rows["alignment"].corr(rows["accuracy"], method="spearman"))
    says = "A kernel with a higher alignment is a better one (rank correlation with accuracy)"
    yield Claim("§4.2", says, beats(per_dataset(link), scale=1), 15, SEARCH)
    finding = unchecked("A derivation. We did not time the two searches as the rows grow.")
    yield Claim("§4.4", "Alignment lowers a candidate's cost from cubic to quadratic", finding, 12)


def _baselines(read: Reader, published: Reader) -> Iterator[Claim]:
    runs, table = read("mkelm_baselines"), published("mkelm_table_8").set_index("method")
    for method, row in table.iterrows():
        finding = reaches(runs[runs["method"] == method], {"f1": 0} | dict(row / 100))
        says = f"{method} on KDD99: F1 {row.f1:.2f}, two more rates and five recalls"
        guess = SAMPLE if method == "MKELM" else "the sample, the bins and its settings"
        yield Claim("Table 8", says, finding, 14, guess)
    f1 = paired(runs, "f1", ["seed"])
    leads = {f"against {name}": f1["MKELM"] - f1[name] for name in table.index.drop("MKELM")}
    yield Claim("§5.3", "MKELM's F1 is comparable with the others'", matches(leads), 14, SAMPLE)
    means = runs.groupby("method").mean(numeric_only=True)
    lowest = means.filter(like="recall_").idxmin(axis=1) == "recall_u2r"
    finding = holds(lowest.all(), f"for {lowest.sum()} of {len(lowest)} methods")
    yield Claim("§5.3", "U2R has the lowest recall", finding, 14, SAMPLE)
    alarms = means["false_positive_rate"]
    finding = holds(alarms.idxmax() == "SVM", listed(100 * alarms, ".2f"))
    yield Claim("§5.3", "The SVM has the most false positives", finding, 14, "its settings")
    best = table.filter(like="recall_").idxmax() == "SVM"
    finding = self_consistent(
        best.all(), f"in Table 8 it is best in {best.sum()} of {len(best)} classes"
    )
    yield Claim("§5.3", "The SVM is best in each class", finding, 14)


def _fitness(read: Reader, published: Reader) -> Iterator[Claim]:
    runs = read("mkelm_search").query("method in @OPTIMISERS")
    budget = runs["iterations"] * runs["population"]
    largest, smallest = runs[budget == budget.max()], runs[budget == budget.min()]
    for _, row in published("mkelm_fitness").iterrows():
        ours = largest.loc[largest["dataset"] == row.dataset, "alignment"]
        gap = ours.mean() - row.alignment
        agrees = gap <= 0 if row.relation == "at most" else abs(gap) <= NEAR_ALIGNMENT
        says = f"The best alignment on {row.dataset} is {row.relation} {row.alignment:.2f}"
        yield Claim("Fig. 4", says, holds(agrees, mean_sd(ours, 1, 3)), 12, SEARCH)
    most, least = (
        part.pivot_table("alignment", ["dataset", "seed"]) for part in (largest, smallest)
    )
    lead = most["alignment"]["KDD99"] - most["alignment"]["NSL-KDD"]
    says = "Alignment is lower on NSL-KDD than on KDD99"
    yield Claim("Fig. 4", says, beats({"KDD99 leads by": lead}, 1, 3), 12, SEARCH)
    finding = beats(per_dataset((most - least)["alignment"]), 1, 3)
    yield Claim("Fig. 3-4", "Alignment rises with agents and iterations", finding, 12, SEARCH)
    share = largest["alignment"] / (largest["alignment"] + largest["shortfall"])
    worst = (
        share.groupby([largest["method"].str.upper(), largest["dataset"]])
        .mean()
        .groupby(level=0)
        .min()
    )
    measured = f"share of the optimum, on its worst data set: {listed(worst, '.1%')}"
    says = "Any of the five optimisers finds the optimal kernel"
    yield Claim("Abstract", says, holds((worst >= NEAR_OPTIMUM).all(), measured), 12, SEARCH)
    ga = smallest.query("method == 'ga' and dataset != 'Kyoto'").groupby("dataset")["alignment"]
    finding = holds((ga.mean() < 0).all(), listed(ga.agg(mean_sd, 1, 3), "s"))
    says = "GA's alignment is negative on both KDD sets with the smallest search"
    yield Claim("Fig. 3", says, finding, 12, "the widths' range and GA's coding")


def _optimisers(read: Reader, published: Reader) -> Iterator[Claim]:
    runs = read("mkelm_search").query("method in @OPTIMISERS")
    by_set = runs.pivot_table("alignment", ["dataset", "seed"], "method").rename(columns=str.upper)
    mean = by_set.groupby("seed").mean()
    leads = {name: mean[name] - mean["GA"] for name in mean.columns.drop("GA")}
    says = "GA searches least well (the others' lead in alignment)"
    yield Claim("§6", says, beats(leads, 1, 3), 12, "GA's coding")
    finding = beats(per_dataset(by_set["DE"] - by_set["GA"]), 1, 3)
    yield Claim("§5.3", "DE searches better than GA on all three sets", finding, 12, "GA's coding")
    finding = matches(
        {f"{name} less PSO, × 100:": mean[name] - mean["PSO"] for name in ("GWO", "BA")}
    )
    yield Claim("§5.3", "GWO and BA reach an alignment comparable with PSO's", finding, 12, SEARCH)
    finding = unchecked("These are times of its MATLAB code. Ours all make as many evaluations.")
    yield Claim("Fig. 3-4", "PSO is nearly the slowest, and GWO nearly the fastest", finding, 12)
