"""The claims of the FLTrELM paper. Every measurement rests on our reconstruction of its method."""

from collections.abc import Iterator

import pandas as pd

from ids_core.studies.claims.rules import (
    INCONSISTENT,
    MARGIN,
    Claim,
    Finding,
    Reader,
    beats,
    holds,
    listed,
    paired,
    unchecked,
)

OURS, BASELINES = "FLTrELM", ["SVM", "ELM", "TrAdaBoost"]
KDD, RARE = ["NSL-KDD", "KDD99"], ["r2l", "u2r"]
CLASSES = {"dos": "DoS", "r2l": "R2L", "u2r": "U2R"}
FOLDS = "cross-validation"
METHOD, SETTINGS = "the equations and the sample", "the equations and the baselines' settings"


def claims(read: Reader, published: Reader) -> Iterator[Claim]:
    for part in (_bounds, _baselines, _transfer, _others):
        yield from part(read)


def _bounds(read: Reader) -> Iterator[Claim]:
    # Section 4.1 defines "accuracy" as what others call precision, so that decides.
    rates = read("fltrelm_claims")
    deciding = rates[rates["measure"] != "recall"]
    for name, rows in deciding[deciding["protocol"] == FOLDS].groupby("class", sort=False):
        first, measured = rows.iloc[0], listed(100 * rows.set_index("dataset")["ours"], ".1f")
        says = f"False alarms are below {first.paper:.0%} in every class"
        if first.measure == "precision":
            spelled = CLASSES.get(name, name)
            says = f"Its “accuracy” (precision) on {spelled} is above {first.paper:.0%}"
            recall = rates[
                (rates[["protocol", "class", "measure"]] == [FOLDS, name, "recall"]).all(axis=1)
            ]
            measured += (
                f" (recall {' and '.join(f'{100 * value:.1f}' for value in recall['ours'])})"
            )
        yield Claim("§4.3", f"{says}, by {FOLDS}", holds(rows["holds"].all(), measured), 21, METHOD)
    official = deciding.loc[deciding["protocol"] == "official split", "holds"]
    finding = holds(official.all(), f"{official.sum()} of {len(official)} bounds hold")
    says = "The same bounds on the official test files, which it also says that it uses"
    yield Claim("§4.2", says, finding, 21, "which protocol gave its tables")


def _baselines(read: Reader) -> Iterator[Claim]:
    classes, overall = (
        rows[(rows["protocol"] == FOLDS) & rows["dataset"].isin(KDD)]
        for rows in map(read, ("fltrelm_classes", "fltrelm_overall"))
    )
    precision, recall, alarms = (
        paired(classes, rate, ["dataset", "class"]).fillna(0)
        for rate in ("precision", "recall", "false_alarm_rate")
    )
    rare = recall.index.get_level_values("class").isin(RARE)

    def tally(cases: pd.DataFrame | pd.Series, what: str = "classes") -> Finding:
        met = cases.to_numpy()
        return holds(met.all(), f"in {met.sum()} of {met.size} cases ({what} × 2 data sets)")

    says = "The baselines also exceed 96% on normal, probe and DoS"
    finding = tally(precision.loc[~rare, BASELINES] > 0.96, "methods × classes")
    yield Claim("§4.3", says, finding, 21, "the baselines' settings")
    accuracy = paired(overall, "accuracy", ["dataset", "repeat"])
    for name in KDD:
        leads = {f"against {m}": (accuracy[OURS] - accuracy[m])[name] for m in BASELINES}
        yield Claim("§4.3", f"It is the most accurate method on {name}", beats(leads), 21, SETTINGS)
    for says, table in {
        "It has the highest “accuracy” (precision) in every class": precision,
        "It has the lowest miss rate in every class": recall,
        "It has the lowest false-alarm rate in every class": -alarms,
    }.items():
        yield Claim("§4.3", says, tally(table[OURS] >= table[BASELINES].max(axis=1)), 21, SETTINGS)
    plain = recall.loc[rare, ["SVM", "ELM"]].max(axis=1)
    for method in (OURS, "TrAdaBoost"):
        says = f"{method} detects more R2L and U2R than SVM and ELM"
        yield Claim("§4.3", says, tally(recall.loc[rare, method] > plain), 21, SETTINGS)
    highest = alarms.loc[rare, BASELINES].max()
    finding = holds((highest >= 0.09).all(), f"at most: {listed(100 * highest, '.2f')}")
    says = "The baselines' false alarms for R2L and U2R reach 9% or more"
    yield Claim("§4.3", says, finding, 21, "its formula for a class's false alarms")
    seconds = overall.groupby("method")["fit_seconds"].median()[[*BASELINES, OURS]]
    quicker = seconds[["SVM", "ELM"]].max() < seconds[[OURS, "TrAdaBoost"]].min()
    says = "ELM and SVM train faster than the two transfer methods"
    yield Claim("Table 9", says, holds(quicker, f"seconds: {listed(seconds, '.2f')}"), 21, SETTINGS)


def _transfer(read: Reader) -> Iterator[Claim]:
    sweep = read("fltrelm_c1").pivot_table("accuracy", ["dataset", "domain"], "C1")
    within = sweep.loc[:, sweep.columns <= 1]
    swing = (within.max(axis=1) - within.min(axis=1)).groupby("dataset").max()
    finding = holds(
        (swing > MARGIN).all(), f"points from worst to best: {listed(100 * swing, '.2f')}"
    )
    yield Claim("Fig. 5-7", "Accuracy is sensitive to C1 within [0, 1]", finding, 22, METHOD)
    best = sweep.idxmax(axis=1).unstack("domain")
    near, far = best.pop("same domain"), best.iloc[:, 0]
    pairs = near.map("{:g}".format) + far.map(" against {:g}".format)
    finding = holds((near >= far).all() and (near > far).any(), f"best C1: {listed(pairs, 's')}")
    yield Claim("Fig. 5-7", "The closer the domains, the larger C1 should be", finding, 22, METHOD)

    accuracy = paired(read("fltrelm_labels"), "accuracy", ["labels", "seed"])
    fewest = accuracy.index.unique("labels").min()
    few = accuracy.loc[fewest]
    leads = {f"against {m}": few[OURS] - few[m] for m in ("local only", "cloud only")}
    says = f"It helps when samples are few ({fewest} labels)"
    yield Claim("Abstract", says, beats(leads), 22, METHOD)
    worse = accuracy["transfer"] < accuracy["local only"]
    measured = f"worse on unseen rows in {worse.sum()} of {len(worse)} fits"
    says = "Its constraint ensures that transfer is no worse than local training"
    yield Claim(
        "§3.3.1", says, holds(not worse.any(), measured), 22, "its form, and which rows it means"
    )
    shared = read("fltrelm_new_attack")
    caught = shared[shared["method"] == OURS].pivot_table("detection_rate", "seed", "examples")
    gain = caught[caught.columns.max()] - caught[0]
    says = "It helps with new attacks (one organisation's examples raise the others' detection)"
    yield Claim("Abstract", says, beats({"gain": gain}), 23, METHOD)


def _others(read: Reader) -> Iterator[Claim]:
    exact = read("fltrelm_cost")["exact"]
    finding = holds(exact.all(), f"{exact.sum()} of {len(exact)} encrypted sums are exact")
    yield Claim("§3.4", "Models can be averaged under encryption", finding, 24, "the cipher")
    finding = unchecked("It names no adversary. The federation page says what each side learns.")
    yield Claim("Abstract", "It protects the privacy of the data", finding, 24)
    tasks = read("leaderboard_tasks").set_index("task")
    kdd99 = tasks.loc["KDD99"]
    unseen = tasks.loc[KDD, "unseen types"]
    finding = holds((unseen == 17).all(), listed(unseen, "d"))
    yield Claim("§4.2", "17 attack types occur only in the test files", finding, 41)
    total = kdd99["types"] + kdd99["unseen types"]
    measured = f"the files have {kdd99['types']} and {total}"
    says = "KDD99 has 21 training types and about 38 in all; a paragraph later, 22 and 39"
    yield Claim("§4.2", says, Finding(measured, INCONSISTENT, "reading"), 21)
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
