"""The claims of the FLTrELM paper. Every measurement rests on our reconstruction of its equations.

Each is judged on FLTrELM as the paper describes it, and our variant is shown beside it.
"""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd
from scipy.stats import binomtest, t

from ids_core.compare.uncertainty import margin
from studies.claims.rules import (
    MARGIN,
    REPRODUCED,
    Claim,
    Finding,
    Reader,
    beats,
    holds,
    listed,
    matches,
    paired,
    per_dataset,
    printed_rightly,
    unchecked,
    weighed,
)
from studies.fltrelm import DESCRIBED, VARIANT

KDD, RARE = ["NSL-KDD", "KDD99"], ["r2l", "u2r"]
CLASSES = {"dos": "DoS", "r2l": "R2L", "u2r": "U2R"}
FOLDS, OFFICIAL = "cross-validation", "official split"
# The paper's baselines. Its remarks on Table 9 suggest that its SVM and ELM get no public rows.
WITH_PUBLIC = ["SVM", "ELM", "TrAdaBoost"]
OWN_ROWS = ["SVM, local only", "local only", "TrAdaBoost"]
METHOD = "the equations, and who holds which rows"
SETTINGS = "the equations, who holds which rows, and the baselines' settings"


def claims(read: Reader, published: Reader) -> Iterator[Claim]:
    for part in (_main, _bounds, _baselines, _transfer, _others):
        yield from part(read)


def _main(read: Reader) -> Iterator[Claim]:
    accuracy = paired(_on_kdd(read("fltrelm_overall"), FOLDS), "accuracy", ["dataset", "repeat"])
    means = 100 * accuracy.groupby("dataset").mean().loc[KDD]
    best = means[WITH_PUBLIC].mean().idxmax()
    shown = {name: " and ".join(means[name].map("{:.2f}%".format)) for name in means}
    measured = (
        f"On NSL-KDD and KDD99 it scores {shown[DESCRIBED]} as described, and {shown[VARIANT]} in "
        f"our variant. {best} scores {shown[best]}."
    )
    says = "FLTrELM is more accurate than an SVM, a plain ELM and TrAdaBoost"
    finding = _outscores(accuracy, DESCRIBED)._replace(measured=measured)
    yield Claim("§4.3", says, finding, 21, SETTINGS, main=True)

    accuracy = paired(read("fltrelm_labels"), "accuracy", ["labels", "seed"])
    fewest = accuracy.index.unique("labels").min()
    few = accuracy.loc[fewest]
    alone = {"over its own labels": "local only", "over the public model": "cloud only"}
    finding = beats({over: few[DESCRIBED] - few[name] for over, name in alone.items()}, digits=1)
    mean = few.mean()
    measured = (
        f"With {fewest} labels it scores {mean[DESCRIBED]:.1%} as described, and "
        f"{mean[VARIANT]:.1%} in our variant. Points gained as described: {finding.measured}."
    )
    says = "FLTrELM helps an organisation that has few labelled flows"
    yield Claim("Abstract", says, finding._replace(measured=measured), 22, METHOD, main=True)

    caught = read("fltrelm_new_attack").pivot_table(
        "detection_rate", ["method", "seed"], "examples"
    )
    gain = caught[caught.columns.max()] - caught[0]
    finding = _both(lambda method: beats({"points of detection gained": gain[method]}, digits=1))
    says = "FLTrELM helps with new attacks: once one organisation labels one, the others detect it"
    yield Claim("Abstract", f"{says} more often", finding, 23, METHOD, main=True)

    runs, exact = read("fltrelm_encrypted").set_index("method"), read("fltrelm_cost")["exact"]
    changed = runs["test_rows"] - runs["equal_predictions"]
    measured = (
        f"Encryption changes {changed[DESCRIBED]} of {runs['test_rows'][DESCRIBED]:,} predictions "
        f"as described, and {changed[VARIANT]} in our variant."
    )
    says = "The organisations can train together by sending only encrypted models"
    finding = holds(exact.all() and not changed[DESCRIBED], measured)
    yield Claim("§3.4", says, finding, 24, "the cipher", main=True)


def _bounds(read: Reader) -> Iterator[Claim]:
    # Section 4.1 defines "accuracy" as what others call precision, so that decides.
    stated = read("fltrelm_claims").query("measure != 'recall'")
    bounds = stated.groupby("class", sort=False)["paper"].first()
    classes = _on_kdd(read("fltrelm_classes"), FOLDS)
    most_alarms = bounds.pop("every class")
    for name, bound in bounds.items():
        says = f"Its “accuracy” (precision) on {CLASSES.get(name, name)} is above {bound:.0%}"
        finding = _precise_enough(classes[classes["class"] == name], bound)
        yield Claim("§4.3", f"{says}, by {FOLDS}", finding, 21, METHOD)
    says = f"Its false alarms are below {most_alarms:.0%} in every class, by {FOLDS}"
    finding = _both(lambda method: _few_alarms(classes[classes["method"] == method], most_alarms))
    yield Claim("§4.3", says, finding, 21, METHOD)

    official = stated[stated["protocol"] == OFFICIAL].set_index("method")["holds"]
    finding = _both(
        lambda m: holds(official[m].all(), f"{official[m].sum()} of {len(official[m])} hold")
    )
    says = "The same bounds hold on the official test files, which it also says that it uses"
    yield Claim("§4.2", says, finding, 21, "which protocol gave its tables")

    common = classes[classes["method"].isin(WITH_PUBLIC) & ~classes["class"].isin(RARE)]
    low, high = _proportion(common["tp"], common["fp"])
    measured = (
        f"with the public rows, the lowest is {100 * common['precision'].min():.1f}, and the "
        f"intervals reach down to {100 * min(low):.1f}"
    )
    finding = weighed(min(low) > bounds["normal"], min(high) < bounds["normal"], measured, "bound")
    says = f"The baselines also exceed {bounds['normal']:.0%} on normal, probe and DoS"
    yield Claim("§4.3", says, finding, 21, "the baselines' settings")
    says = "The baselines' false alarms for normal, probe and DoS do not exceed 5%"
    yield Claim("§4.3", says, _few_alarms(common, 0.05), 21, "the baselines' settings")
    rare = classes[classes["method"].isin(WITH_PUBLIC + OWN_ROWS) & classes["class"].isin(RARE)]
    highest = rare["false_alarm_rate"].max()
    finding = holds(highest >= 0.09, f"the highest is {100 * highest:.1f}")
    says = "The baselines' false alarms for R2L and U2R reach 9% or more"
    yield Claim("§4.3", says, finding, 21, "its formula for a class's false alarms")


def _baselines(read: Reader) -> Iterator[Claim]:
    folds = read("fltrelm_folds")
    tp, fp, fn, tn = (
        paired(folds[folds["dataset"].isin(KDD)], count, ["dataset", "class", "repeat"])
        for count in ("tp", "fp", "fn", "tn")
    )
    recall = tp / (tp + fn)
    for says, scores in {
        "It has the highest “accuracy” (precision) in every class": tp / (tp + fp),
        "It has the lowest miss rate in every class": recall,
        "It has the lowest false-alarm rate in every class": -fp / (fp + tn),
    }.items():
        yield Claim("§4.3", says, _both(partial(_outscores, scores)), 21, SETTINGS)
    rare = recall[recall.index.isin(RARE, level="class")]
    says = "detects more R2L and U2R than SVM and ELM"
    yield Claim("§4.3", f"It {says}", _both(partial(_outscores, rare, n_rivals=2)), 21, SETTINGS)
    finding = _outscores(rare, "TrAdaBoost", n_rivals=2)
    yield Claim("§4.3", f"TrAdaBoost {says}", finding, 21, "the baselines' settings")

    overall, keys = read("fltrelm_overall"), ["dataset", "repeat"]
    new_types = paired(_on_kdd(overall, OFFICIAL), "new_type_detection_rate", keys)
    says = "It detects more than the baselines of the attack types that nobody has trained on"
    yield Claim("Abstract", says, _both(partial(_outscores, new_types)), 21, SETTINGS)
    accuracy = paired(_on_kdd(overall, FOLDS), "accuracy", keys)
    finding = _both(lambda method: matches(per_dataset(accuracy[method] - accuracy["pooled"])))
    says = "Its accuracy is close to that of one model of everyone's rows"
    yield Claim("§3.1", says, finding, 21, METHOD)

    seconds = paired(_on_kdd(overall, FOLDS), "fit_seconds", keys)
    (svm, elm, boosted), median = OWN_ROWS, seconds.median().map("{:.2f}".format)
    spare = seconds[[DESCRIBED, boosted]].min(axis=1) - seconds[[svm, elm]].max(axis=1)
    measured = (
        f"CPU seconds: SVM {median[svm]}; ELM {median[elm]}; TrAdaBoost {median[boosted]}; FLTrELM "
        f"{median[DESCRIBED]} as described, and {median[VARIANT]} in our variant"
    )
    says = "SVM and ELM, which process no additional data, train faster than the transfer methods"
    yield Claim("Table 9", says, beats({"": spare})._replace(measured=measured), 21, SETTINGS)


def _transfer(read: Reader) -> Iterator[Claim]:
    keys = ["method", "domain", "dataset", "seed"]
    sweep = read("fltrelm_c1").pivot_table("accuracy", keys, "C1")

    def sensitive(method: str) -> Finding:
        curves = sweep.loc[method, "same domain"].dropna(axis=1).loc[:, :1]
        rises = per_dataset(curves.iloc[:, -1] - curves.iloc[:, 0])
        rising = beats(rises)
        large = rising.verdict == REPRODUCED and all(r.mean() > MARGIN for r in rises.values())
        small = any(abs(rise.mean()) + margin(rise) < MARGIN for rise in rises.values())
        return weighed(large, small, f"from end to end, {rising.measured}", rising.rule)

    def larger_when_closer(method: str) -> Finding:
        # A value's place in the grid stands for it, because the grid spans four powers of ten.
        curves = sweep.loc[method].dropna(axis=1)
        places = pd.Series(curves.to_numpy().argmax(axis=1), curves.index).unstack("domain")
        finding = beats({"": places.pop("same domain") - places.iloc[:, 0]})
        best = curves.groupby(["dataset", "domain"]).mean().idxmax(axis=1).unstack("domain")
        near, far = best.pop("same domain"), best.iloc[:, 0]
        pairs = near.map("{:g}".format) + far.map(" against {:g}".format)
        return finding._replace(measured=f"best C1, near and far, {listed(pairs, 's')}")

    for says, judge in {
        "Accuracy is sensitive to C1 within [0, 1]": sensitive,
        "The closer the domains, the larger C1 should be": larger_when_closer,
    }.items():
        yield Claim("Fig. 5-7", says, _both(judge), 22, METHOD)

    accuracy = paired(read("fltrelm_labels"), "accuracy", ["labels", "seed"])
    gain = accuracy.sub(accuracy["local only"], axis=0)

    def no_worse(prefix: str, method: str) -> Finding:
        by_labels = gain[method.replace("FLTrELM", f"{prefix}transfer")].groupby("labels")
        leads, worst = {f"{n} labels,": part for n, part in by_labels}, by_labels.mean().idxmin()
        shown = matches({f"at its worst, with {worst} labels,": by_labels.get_group(worst)})
        return matches(leads)._replace(measured=shown.measured)

    for says, prefix in {
        "Transfer is no worse than training on local rows alone": "",
        "Its constraint ensures this, so it holds for a misleading cloud model too": "misled ",
    }.items():
        guess = "the constraint's form, and which rows it speaks of"
        yield Claim("§3.3.1", says, _both(partial(no_worse, prefix)), 22, guess)

    rounds = read("fltrelm_rounds").set_index(["variant", "round", "seed"]).sort_index()

    def improves(method: str) -> Finding:
        change = rounds.loc[method, rounds.index.unique("round").max()] - rounds.loc[method, 0]
        finding = beats({"on the organisations' traffic": change["local_accuracy"]}, digits=1)
        lost = f"{100 * change['public_accuracy'].mean():+.1f} on public traffic"
        return finding._replace(measured=f"{finding.measured}, and {lost}")

    says = "After enough rounds, the cloud model generalises better"
    yield Claim("§3.3.2", says, _both(improves), 23, METHOD)


def _others(read: Reader) -> Iterator[Claim]:
    finding = unchecked("It names no adversary. The federation page says what each side learns.")
    yield Claim("Abstract", "It protects the privacy of the data", finding, 24)
    tasks = read("leaderboard_tasks").set_index("task")
    unseen, trained = tasks.loc[KDD, "unseen types"], tasks.loc["KDD99", "types"]
    finding = holds((unseen == 17).all(), listed(unseen, "d"))
    yield Claim("§4.2", "17 attack types occur only in the test files", finding, 41)
    measured = f"the file has {trained}, as the paper's next paragraph says"
    finding = printed_rightly(trained == 21, measured)
    yield Claim("§4.2", "KDD99's training file has 21 attack types", finding, 21)
    for where, says, reason in [
        (
            "Table 8",
            "It is best on ISCX2012, and the large classes reach 90%",
            "ISCX2012 is given out on request only. Notebook 21 takes a copy, if you have one.",
        ),
        ("Tables 6-9", "The exact rates and times", "Our copy of the paper has lost these tables."),
        (
            "§4.3",
            "It is more accurate and quicker than its references 13 and 14",
            "We have not implemented those two methods.",
        ),
    ]:
        yield Claim(where, says, unchecked(reason), 21)


def _both(judge: Callable[[str], Finding]) -> Finding:
    """The finding for FLTrELM as described, with our variant's measurement after its own."""
    described, variant = judge(DESCRIBED), judge(VARIANT)
    measured = f"As described: {described.measured}. Our variant: {variant.measured}."
    return described._replace(measured=measured)


def _on_kdd(rows: pd.DataFrame, protocol: str) -> pd.DataFrame:
    return rows[(rows["protocol"] == protocol) & rows["dataset"].isin(KDD)]


def _outscores(scores: pd.DataFrame, method: str, n_rivals: int = 3) -> Finding:
    """Whether `method` leads the first `n_rivals` baselines in every case, such as each class.

    A verdict must hold whether or not the SVM and the ELM get the public rows.
    """
    (ahead, behind, total), (also_ahead, also_behind, _) = (
        _count_leads(scores[rivals[:n_rivals]].rsub(scores[method], axis=0))
        for rivals in (OWN_ROWS, WITH_PUBLIC)
    )
    measured = (
        f"of {total} comparisons, clearly ahead in {ahead} and behind in {behind} ({also_ahead} "
        f"and {also_behind} if SVM and ELM get the public rows too)"
    )
    return weighed(ahead == also_ahead == total, behind and also_behind, measured, "lead")


def _count_leads(leads: pd.DataFrame) -> tuple[int, int, int]:
    """How many paired comparisons are clearly won, how many clearly lost, and how many there are.

    One loss refutes a claim to win them all, so a loss must pass Bonferroni's correction.
    """
    cases = leads.groupby(leads.index.names[:-1])
    mean, error, freedom = cases.mean(), cases.sem(), cases.count() - 1
    won = mean > t.ppf(0.975, freedom) * error
    lost = mean < t.ppf(0.025 / mean.size, freedom) * error
    return won.to_numpy().sum(), lost.to_numpy().sum(), mean.size


def _precise_enough(one_class: pd.DataFrame, bound: float) -> Finding:
    def judge(method: str) -> Finding:
        rows = one_class[one_class["method"] == method]
        low, high = _proportion(rows["tp"], rows["fp"])
        shown = (
            f"{row.dataset} {100 * row.precision:.1f} [{100 * least:.1f}, {100 * most:.1f}], "
            f"recall {100 * row.recall:.1f}"
            for row, least, most in zip(rows.itertuples(), low, high, strict=True)
        )
        return weighed(min(low) > bound, min(high) < bound, "; ".join(shown), "bound")

    return _both(judge)


def _few_alarms(rows: pd.DataFrame, bound: float) -> Finding:
    low, high = _proportion(rows["fp"], rows["tn"])
    measured = f"the highest is {100 * rows['false_alarm_rate'].max():.1f}"
    return weighed(max(high) < bound, max(low) > bound, measured, "bound")


def _proportion(some: pd.Series, others: pd.Series) -> tuple[list[float], list[float]]:
    """The ends of Wilson's 95% interval for each `some / (some + others)`."""
    intervals = [
        binomtest(k, n).proportion_ci(method="wilson") if n else (0.0, 1.0)
        for k, n in zip(some, some + others, strict=True)
    ]
    return [low for low, _ in intervals], [high for _, high in intervals]
