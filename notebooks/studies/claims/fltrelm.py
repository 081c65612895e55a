"""The claims of the FLTrELM paper, judged on its Algorithm 1 with our own equations.

Notebook 27 calls the four public judges again, with other guesses in place of ours.
"""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
from scipy.stats import t

from studies.claims import rules
from studies.claims.rules import MARGIN, Claim, Finding, Interval, Reader, beats, paired, weighed
from studies.fltrelm import DESCRIBED, EVERY_ROUND, FOLDS, OFFICIAL, ON_ELMS, ON_TREES

Readings = Sequence[list[str]]  # each lists the methods that the paper's baselines could be

KDD, RARE = ["NSL-KDD", "KDD99"], ["r2l", "u2r"]
# The remarks on Table 9 give the SVM and the ELM no additional data. No base learner is named.
ALONE = ["SVM, local only", "local only"]
READINGS = ([*ALONE, ON_TREES], [*ALONE, ON_ELMS])
BASELINES = [*ALONE, ON_TREES, ON_ELMS]
NAMES = {DESCRIBED: "FLTrELM", "SVM, local only": "SVM", "local only": "ELM"}
NAMES |= {ON_TREES: "TrAdaBoost on trees", ON_ELMS: "TrAdaBoost on ELMs"}
CLASSES = {"normal": "normal", "probe": "probe", "dos": "DoS", "r2l": "R2L", "u2r": "U2R"}
METHOD = "the equations, and who holds which rows"
SETTINGS = "the equations, who holds which rows, and the baselines' settings"


def claims(read: Reader, published: Reader) -> Iterator[Claim]:
    folds = read("fltrelm_folds").query("dataset in @KDD and mix == 'file'")
    overall = read("fltrelm_overall").query("dataset in @KDD")
    bounds = published("fltrelm_claims").set_index("class")["value"]
    says = "FLTrELM is more accurate than an SVM, a plain ELM and TrAdaBoost"
    yield Claim("§4.3", says, most_accurate(folds), 21, SETTINGS, main=True)
    says = "FLTrELM's precision exceeds 96% on common classes, 70% on R2L and 46% on U2R"
    guess = "the sample and the equations"
    yield Claim("§4.3", says, precise_enough(folds, bounds), 21, guess, main=True)
    says = "FLTrELM helps an organisation that has few labelled flows"
    yield Claim("Abstract", says, helps_few(read("fltrelm_labels")), 22, METHOD, main=True)
    says = "FLTrELM detects more attacks of new types than an SVM, an ELM and TrAdaBoost"
    finding = detects_new(overall[overall["protocol"] == OFFICIAL])
    yield Claim("Abstract", says, finding, 21, f"this reading, {SETTINGS}", main=True)
    run = read("fltrelm_encrypted").set_index("method").loc[DESCRIBED]
    changed = run["test_rows"] - run["equal_predictions"]
    measured = f"Encryption changes {changed:.0f} of {run['test_rows']:,.0f} predictions."
    finding = rules.holds(read("fltrelm_cost")["exact"].all() and not changed, measured)
    says = "Organisations can train FLTrELM together by sending only encrypted models"
    yield Claim("§3.4", says, finding, 24, "the cipher", main=True)

    yield from _by_class(read, folds, bounds)
    yield from _against_others(folds, overall[overall["protocol"] == FOLDS])
    yield from _transfer(read)
    yield from _others(published)


def most_accurate(folds: pd.DataFrame, readings: Readings = READINGS) -> Finding:
    totals = folds.groupby(["dataset", "repeat", "method"])[["tp", "fn"]].sum()
    accuracy = (totals["tp"] / totals.sum(axis=1)).unstack()
    return _with_means(_outscores(accuracy, readings, _overlap(folds)), accuracy, readings)


def detects_new(official: pd.DataFrame, readings: Readings = READINGS) -> Finding:
    caught = paired(official, "new_type_detection_rate", ["dataset", "repeat"])
    return _with_means(_outscores(caught, readings), caught, readings)


def precise_enough(folds: pd.DataFrame, bounds: pd.Series, method: str = DESCRIBED) -> Finding:
    """Section 4.1 defines a class's "accuracy" as what others call precision."""
    met, missed, parts = 0, [], []
    for (dataset, name), rates in by_fold(folds, "tp", "fp")[method].groupby(["dataset", "class"]):
        ours = Interval.of(rates, _overlap(folds))
        parts.append(weighed(ours.low > bounds[name], ours.high < bounds[name], "", "bound"))
        met += ours.mean > bounds[name]
        if ours.mean <= bounds[name]:
            missed.append(f"{dataset} {CLASSES[name]} {ours.shown(digits=1, sign='')}")
    short = f" Short: {'; '.join(missed)}." if missed else ""
    return rules.all_of(parts, f"{met} of {len(parts)} means are above their bound.{short}")


def helps_few(labels: pd.DataFrame) -> Finding:
    """It must beat both simple choices, at every number of labels."""
    accuracy = paired(labels, "accuracy", ["labels", "seed"])
    parts, shown = [], []
    for rival, name in {"local only": "its own labels", "cloud only": "the public model"}.items():
        leads = dict(iter((accuracy[DESCRIBED] - accuracy[rival]).groupby("labels")))
        found = [beats({f"{n:,} labels": lead}, digits=1) for n, lead in leads.items()]
        ahead = sum(part.verdict == rules.REPRODUCED for part in found)
        shown.append(f"{name} at {ahead} of {len(found)} numbers of labels ({found[0].measured})")
        parts += found
    return rules.all_of(parts, f"Clearly ahead of {', and of '.join(shown)}.")


def by_fold(folds: pd.DataFrame, some: str, others: str) -> pd.DataFrame:
    """The rate `some / (some + others)`, with a column for each method and a row for each fold.

    A fold may have nothing to count, so it gets the rate over all folds plus its own effect on
    that rate. The mean and its variance are then those of the ratio estimator. A class that is
    never predicted gets 0.
    """
    top, rest = (paired(folds, count, ["dataset", "class", "repeat"]) for count in (some, others))
    size = (top + rest).groupby(["dataset", "class"]).transform("mean")
    rate = top.groupby(["dataset", "class"]).transform("mean") / size
    return (rate + (top - rate * (top + rest)) / size).fillna(0)


def _by_class(read: Reader, folds: pd.DataFrame, bounds: pd.Series) -> Iterator[Claim]:
    alarms, overlap = by_fold(folds, "fp", "tn"), _overlap(folds)
    rare = alarms.index.isin(RARE, level="class")

    def highest(rates: pd.DataFrame, bound: float, above: bool = False) -> Finding:
        cases = rates.stack().groupby(["dataset", "class", "method"])
        found = [Interval.of(runs, overlap) for _, runs in cases]
        over, under = any(r.low > bound for r in found), all(r.high < bound for r in found)
        top = max(found, key=lambda rate: rate.mean).shown(digits=1, sign="")
        sides = (over, under) if above else (under, over)
        return weighed(*sides, f"the highest is {top}", "bound")

    says = f"Its false alarms are below {bounds['every class']:.0%} in every class"
    yield Claim("§4.3", says, highest(alarms[[DESCRIBED]], bounds["every class"]), 21, METHOD)
    stated = read("fltrelm_claims").query("measure != 'recall' and protocol == @OFFICIAL")
    met = stated.loc[stated["method"] == DESCRIBED, "holds"]
    says = "Its bounds on precision and false alarms hold on the official test files too"
    finding = rules.holds(met.all(), f"{met.sum()} of {len(met)} hold")
    yield Claim("§4.2", says, finding, 21, "which protocol gave its tables")

    common, guess = folds[~folds["class"].isin(RARE)], "the baselines' settings"
    for method in ALONE:
        says = f"The {NAMES[method]}'s precision also exceeds 96% on normal, probe and DoS"
        yield Claim("§4.3", says, precise_enough(common, bounds, method), 21, guess)
    says = "The baselines' false alarms for normal, probe and DoS do not exceed 5%"
    yield Claim("§4.3", says, highest(alarms.loc[~rare, BASELINES], 0.05), 21, guess)
    says = "The baselines' false alarms for R2L and U2R reach 9% or more"
    yield Claim("§4.3", says, highest(alarms.loc[rare, BASELINES], 0.09, above=True), 21, guess)

    recall = by_fold(folds, "tp", "fn")
    for says, scores in {
        "It has the highest precision in every class": by_fold(folds, "tp", "fp"),
        "It has the lowest miss rate in every class": recall,
        "It has the lowest false-alarm rate in every class": -alarms,
    }.items():
        yield Claim("§4.3", says, _outscores(scores, READINGS, overlap), 21, SETTINGS)
    for method in (DESCRIBED, ON_TREES, ON_ELMS):
        says = f"{NAMES[method]} detects more R2L and U2R than the SVM and the ELM"
        yield Claim("§4.3", says, _outscores(recall[rare], [ALONE], overlap, method), 21, SETTINGS)


def _against_others(folds: pd.DataFrame, overall: pd.DataFrame) -> Iterator[Claim]:
    accuracy = paired(overall, "accuracy", ["dataset", "repeat"])
    leads = rules.per_dataset(accuracy[DESCRIBED] - accuracy["pooled"])
    says = "Its accuracy is close to that of one model of everyone's rows"
    yield Claim("§3.1", says, rules.matches(leads, overlap=_overlap(folds)), 21, METHOD)

    seconds = paired(overall, "fit_seconds", ["dataset", "repeat"])[[DESCRIBED, *BASELINES]]
    spare = seconds.drop(columns=ALONE).min(axis=1) - seconds[ALONE].max(axis=1)
    measured = f"CPU seconds: {rules.listed(seconds.median().rename(NAMES), '.2f')}"
    says = "The SVM and the ELM train faster than the transfer methods"
    yield Claim("Table 9", says, beats({"": spare})._replace(measured=measured), 21, SETTINGS)


def _transfer(read: Reader) -> Iterator[Claim]:
    sweep = read("fltrelm_c1").query("method == @DESCRIBED")
    curves = sweep.pivot_table("accuracy", ["domain", "dataset", "seed"], "C1")
    near = curves.loc["same domain"]
    finding = _matters(rules.per_dataset(near.iloc[:, -1] - near.iloc[:, 0]))
    says = "Accuracy rises considerably as C1 goes from 0 to 1"
    yield Claim("Fig. 5-7", says, finding, 22, METHOD)
    best = curves.idxmax(axis=1).unstack("domain")
    finding = beats({"best C1, near less far,": best.pop("same domain") - best.iloc[:, 0]}, scale=1)
    yield Claim("Fig. 5-7", "The closer the domains, the larger C1 should be", finding, 22, METHOD)

    accuracy = paired(read("fltrelm_labels"), "accuracy", ["labels", "seed"])
    for says, method in {
        "Transfer is no worse than training on local rows alone": "transfer as described",
        "Its constraint prevents negative transfer from any model": "misled transfer as described",
    }.items():
        gains = (accuracy[method] - accuracy["local only"]).groupby("labels")
        found = {n: rules.matches({f"at its worst, {n:,} labels,": gain}) for n, gain in gains}
        finding = rules.all_of(found.values(), found[gains.mean().idxmin()].measured)
        yield Claim("§3.3.1", says, finding, 22, "the constraint's form")

    # Algorithm 1's second round would repeat its first, so this is judged on section 3.2's rounds.
    rounds = read("fltrelm_rounds").set_index(["variant", "round", "seed"]).xs(EVERY_ROUND)
    scores = rounds[["local_accuracy", "public_accuracy"]].set_axis(["local", "public"], axis=1)
    last = rounds.index.unique("round").max()
    change = scores.loc[last] - scores.loc[1]
    finding = _matters(
        {f"from round 1 to {last}, on {kind} traffic": change[kind] for kind in change}
    )
    yield Claim("§3.3.2", "More rounds make the cloud model generalise better", finding, 23, METHOD)


def _others(published: Reader) -> Iterator[Claim]:
    stated = published("fltrelm_data").set_index(["dataset", "count"])["paper"]
    later = stated["KDD99", "attack types in training"]
    finding = rules.self_consistent(
        later == 21, f"Its next paragraph says {later}, as the file has."
    )
    yield Claim("§4.2", "KDD99's training file has 21 attack types", finding, 21)
    finding = rules.unchecked("It names no adversary. The federation page says who learns what.")
    yield Claim("Abstract", "It protects the privacy of the data", finding, 24)
    for where, says, reason in [
        ("Table 8", "It is best on ISCX2012", "That set is given out on request only."),
        ("Tables 6-9", "The exact rates and times", "Our copy of the paper has lost these tables."),
        ("§4.3", "It beats its references 13 and 14", "We have not implemented those methods."),
    ]:
        yield Claim(where, says, rules.unchecked(reason), 21)


def _matters(rises: Mapping[str, pd.Series]) -> Finding:
    """Each rise is above half a point, so that a flat curve is evidence against the claim."""
    finding = beats({name: rise - MARGIN for name, rise in rises.items()})
    return Finding(f"{beats(rises).measured}; it must exceed 0.5", finding.verdict, "bound")


def _outscores(
    scores: pd.DataFrame, readings: Readings, overlap: float = 0, method: str = DESCRIBED
) -> Finding:
    """Whether `method` leads every rival in every case, such as each class, under each reading.

    One loss refutes a claim to win them all, so a loss must pass Bonferroni's correction.
    """
    leads = scores[_rivals(readings)].rsub(scores[method], axis=0)
    cases = leads.groupby(leads.index.names[:-1])
    mean, n = cases.mean(), cases.count()
    error = cases.std() * (1 / n + overlap) ** 0.5
    won, lost = mean > t.ppf(0.975, n - 1) * error, mean < t.ppf(0.025 / mean.size, n - 1) * error
    refuted = all(lost[rivals].any(axis=None) for rivals in readings)
    measured = (
        f"Clearly ahead in {won.sum().sum()} of {mean.size} comparisons, "
        f"and behind in {lost.sum().sum()}."
    )
    return weighed(won.all(axis=None), refuted, measured, "direction")


def _with_means(finding: Finding, scores: pd.DataFrame, readings: Readings) -> Finding:
    means = 100 * scores[[DESCRIBED, *_rivals(readings)]].groupby("dataset").mean().loc[KDD]
    both = means.map("{:.1f}".format).agg(" / ".join).rename(NAMES)
    return finding._replace(
        measured=f"{' / '.join(KDD)}: {rules.listed(both, 's')}. {finding.measured}"
    )


def _rivals(readings: Readings) -> list[str]:
    return list(dict.fromkeys(name for rivals in readings for name in rivals))


def _overlap(folds: pd.DataFrame) -> float:
    return 1 / (folds["repeat"].nunique() - 1)
