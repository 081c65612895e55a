"""The claims of the paper on a Bayesian search for a DNN."""

from collections.abc import Iterator

from ids_core.lab.tables import mean_sd
from ids_core.studies.claims.rules import (
    REPRODUCED,
    Claim,
    Reader,
    beats,
    holds,
    listed,
    paired,
    reaches,
    self_consistent,
)

TRAINING = "epochs, batch size and validation rows"
NAMES = {"GP": "the Bayesian search", "random": "random search"}
ROUNDING, NEAR_ACCURACY = 0.0002, 0.002


def claims(read: Reader, published: Reader) -> Iterator[Claim]:
    for part in (_data, _scores, _searches, _arithmetic):
        yield from part(read, published)


def _data(read: Reader, published: Reader) -> Iterator[Claim]:
    classes = read("data_classes").set_index("file")
    counts = {name: (row["normal"], row.sum() - row["normal"]) for name, row in classes.iterrows()}
    always = (
        read("leaderboard")
        .query("task == 'NSL-KDD' and subset == 'KDDTest-21'")
        .set_index("method")
        .loc["always attack"]
    )
    attacks = round(always.rows * always.accuracy)
    counts["KDDTest-21"] = always.rows - attacks, attacks
    for _, row in published("dnn_rows").iterrows():
        normal, attack = map(int, counts[row.split])
        finding = holds((normal, attack) == (row.normal, row.attack), f"{normal:,} and {attack:,}")
        says = f"{row.split} has {row.normal:,} normal rows and {row.attack:,} attacks"
        yield Claim("Table 1", says, finding, 31)
    inputs = read("leaderboard_tasks").set_index("task").loc["NSL-KDD", "inputs"]
    finding = holds(inputs == 121, f"{inputs}, without the constant column")
    yield Claim("§IV-D", "One-hot encoding gives 121 inputs", finding, 31)


def _scores(read: Reader, published: Reader) -> Iterator[Claim]:
    # The printed precision and recall fit normal as the positive class, so we hold them to that.
    networks, winners, longer = (
        read(name)
        .query("positive == 'normal'")
        .rename(columns={"detection_rate": "recall"})
        .groupby(["test", "method"])
        for name in ("dnn_published_networks", "dnn_winners", "dnn_longer_training")
    )
    for _, row in published("dnn_scores").iterrows():
        where, key = f"Table {row.table}", (row.test, row.method)
        accuracy = {"accuracy": row.accuracy / 100}
        brief, long = (reaches(runs.get_group(key), accuracy) for runs in (networks, longer))
        measured = f"{brief.measured}; trained longer, {mean_sd(longer.get_group(key)['accuracy'])}"
        finding = holds(REPRODUCED in (brief.verdict, long.verdict), measured, "figure")
        says = f"Table 3's network from {NAMES[row.method]} scores {row.accuracy:.2f} on {row.test}"
        yield Claim(where, says, finding, 31, TRAINING)
        printed = dict(row[["accuracy", "precision", "recall", "f1"]] / 100)
        says = (
            f"Run afresh, {NAMES[row.method]} gives {row.accuracy:.2f} and the row's other scores"
        )
        yield Claim(where, says, reaches(winners.get_group(key), printed), 34, TRAINING)


def _searches(read: Reader, published: Reader) -> Iterator[Claim]:
    winners = (
        read("dnn_winners")
        .query("positive == 'normal'")
        .rename(columns={"detection_rate": "recall"})
    )
    for test, scores in {
        "KDDTest+": ["accuracy", "precision", "recall", "f1"],
        "KDDTest-21": ["accuracy", "precision", "f1"],
    }.items():
        tables = {
            score: paired(winners[winners["test"] == test], score, ["seed"]) for score in scores
        }
        finding = beats(
            {
                score.replace("f1", "F1"): table["GP"] - table["random"]
                for score, table in tables.items()
            }
        )
        yield Claim(
            "§IV-E", f"The Bayesian search beats random search on {test}", finding, 34, TRAINING
        )
    sampled = read("dnn_sampled").query("method == 'GP'")
    trials = sampled.pivot_table("trials", "seed", "choice", fill_value=0)
    trials = trials.reindex(columns=["relu", "sigmoid", "adam", "sgd"], fill_value=0)
    for where, more, less in [("Fig. 2", "ReLU", "sigmoid"), ("Fig. 3", "Adam", "SGD")]:
        finding = beats({"more trials:": trials[more.lower()] - trials[less.lower()]}, 1, 1)
        yield Claim(where, f"It tries {more} more often than {less}", finding, 33, TRAINING)
    best = read("dnn_best_settings").query("method == 'GP'")
    printed = published("dnn_settings").set_index("method").loc["GP"]
    for says, same in {
        "Its best network uses ReLU and Adam": (
            best[["activation", "optimizer"]] == printed[["activation", "optimizer"]]
        ).all(axis=1),
        "Its best network has one layer and a dropout near 0.6": (
            best["n_layers"] == printed.n_layers
        )
        & ((best["dropout"] - printed.dropout).abs() <= 0.1),
    }.items():
        finding = holds(same.mean() > 0.5, f"in {same.sum()} of {len(same)} searches")
        yield Claim("Table 3", says, finding, 33, TRAINING)


def _arithmetic(read: Reader, published: Reader) -> Iterator[Claim]:
    checks = read("dnn_table_checks")
    errors = checks.pivot(index="method", columns="test", values="errors")
    for method, (whole, part) in errors[["KDDTest+", "KDDTest-21"]].iterrows():
        measured = (
            f"{part:,} errors on KDDTest-21, which is part of KDDTest+, and {whole:,} on all of it"
        )
        says = f"Both tables describe one network from {NAMES[str(method)]}"
        yield Claim("Tables 4-5", says, self_consistent(part <= whole, measured), 31)
    misfit = (
        checks[["if_attack_positive", "if_normal_positive"]].sub(checks["accuracy"], axis=0).abs()
    )
    attack, normal = misfit["if_attack_positive"], misfit["if_normal_positive"]
    measured = (
        f"precision and recall then miss the printed accuracy by {100 * attack.min():.1f} points "
        f"or more; with normal positive, by {100 * normal.max():.2f} at most"
    )
    yield Claim(
        "§IV-C",
        "Attack is the positive class",
        self_consistent(attack.max() <= NEAR_ACCURACY, measured),
        31,
    )
    table = published("dnn_scores").set_index(["test", "method"])
    implied = 2 * table["precision"] * table["recall"] / (table["precision"] + table["recall"])
    off = (implied - table["f1"]).abs() > 100 * ROUNDING
    slips = implied[off].map("{:.2f}".format) + table["f1"][off].map(", printed as {:.2f}".format)
    slips.index = slips.index.map("{0[0]}, {0[1]}:".format)
    measured = f"true in {(~off).sum()} of {len(off)} rows; {listed(slips, 's')}"
    says = "F1 is the harmonic mean of the printed precision and recall"
    yield Claim("Tables 4-5", says, self_consistent(not off.any(), measured.strip("; ")), 31)
