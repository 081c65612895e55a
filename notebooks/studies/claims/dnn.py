"""The claims of the paper on a Bayesian search for a DNN."""

from collections.abc import Iterator

import pandas as pd
from scipy.stats import binomtest

from ids_core.compare.uncertainty import margin
from ids_core.lab.tables import mean_sd
from studies.claims.rules import (
    REPRODUCED,
    Claim,
    Reader,
    beats,
    holds,
    listed,
    paired,
    printed_rightly,
    reaches,
    self_consistent,
    weighed,
)

TRAINING = "epochs, batch size and validation rows"
NAMES = {"GP": "the Bayesian search", "random": "random search"}
ROUNDING, NEAR_ACCURACY = 0.0002, 0.002
OTHER_SCORES = {"precision": "precision", "recall": "recall", "f1": "F1"}


def claims(read: Reader, published: Reader) -> Iterator[Claim]:
    for part in (_data, _leads, _winners, _networks, _choices, _one_model, _arithmetic):
        yield from part(read, published)


def _as_printed(runs: pd.DataFrame) -> pd.DataFrame:
    """The scores with normal as the positive class, which is what the printed ones fit."""
    return runs.query("positive == 'normal'").rename(columns={"detection_rate": "recall"})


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
        same = (normal, attack) == (row.normal, row.attack)
        finding = printed_rightly(same, f"{normal:,} and {attack:,}")
        says = f"{row.split} has {row.normal:,} normal rows and {row.attack:,} attacks"
        yield Claim("Table 1", says, finding, 31)
    inputs = read("leaderboard_tasks").set_index("task").loc["NSL-KDD", "inputs"]
    finding = holds(inputs == 121, f"{inputs}, without the constant column")
    yield Claim("§IV-D", "One-hot encoding gives 121 inputs", finding, 31)


def _leads(read: Reader, published: Reader) -> Iterator[Claim]:
    winners = _as_printed(read("dnn_winners"))
    for test, scores, named in [
        ("KDDTest+", ["accuracy", "precision", "recall", "f1"], "accuracy, precision, recall"),
        ("KDDTest-21", ["accuracy", "precision", "f1"], "accuracy, precision"),
    ]:
        tables = {s: paired(winners[winners["test"] == test], s, ["seed"]) for s in scores}
        leads = {score: table["GP"] - table["random"] for score, table in tables.items()}
        lead = 100 * leads["accuracy"]
        n_clear = sum(beats({s: leads[s]}).verdict == REPRODUCED for s in scores)
        measured = (
            f"its lead in accuracy is {lead.mean():+.2f} points (95% interval "
            f"{lead.mean() - margin(lead):.2f} to {lead.mean() + margin(lead):.2f}, {len(lead)} "
            f"seeds); it is clearly ahead in {n_clear} of the {len(scores)} scores"
        )
        says = f"The Bayesian search beats random search on {test} in {named} and F1"
        finding = beats(leads)._replace(measured=measured)
        yield Claim("§IV-E", says, finding, 34, settings=TRAINING, main=True)


def _winners(read: Reader, published: Reader) -> Iterator[Claim]:
    winners = _as_printed(read("dnn_winners")).groupby(["test", "method"])
    for table, rows in published("dnn_scores").groupby("table"):
        where, others, printed = f"Table {table}", {}, {}
        for _, row in rows.iterrows():
            runs = winners.get_group((row.test, row.method)).set_index("seed")
            finding = reaches(runs, {"accuracy": row.accuracy / 100})
            says = (
                f"The network that {NAMES[row.method]} finds has an accuracy of "
                f"{row.accuracy:.2f}% on {row.test}"
            )
            yield Claim(where, says, finding, 34, settings=TRAINING, main=row.method == "GP")
            for score, name in OTHER_SCORES.items():
                label = f"{NAMES[row.method]}'s {name}"
                others[label], printed[label] = runs[score], row[score] / 100
        precisions = " and ".join(rows["precision"].map("{:.2f}".format))
        says = (
            f"On {row.test} the two searches' networks reach precisions of {precisions}, and the "
            "printed recall and F1"
        )
        yield Claim(where, says, reaches(pd.DataFrame(others), printed), 34, settings=TRAINING)


def _networks(read: Reader, published: Reader) -> Iterator[Claim]:
    networks, longer = (
        _as_printed(read(name)).groupby(["test", "method"])
        for name in ("dnn_published_networks", "dnn_longer_training")
    )
    for _, row in published("dnn_scores").iterrows():
        key, accuracy = (row.test, row.method), {"accuracy": row.accuracy / 100}
        brief, long = (reaches(runs.get_group(key), accuracy) for runs in (networks, longer))
        measured = f"{brief.measured}; trained longer, {mean_sd(longer.get_group(key)['accuracy'])}"
        finding = holds(REPRODUCED in (brief.verdict, long.verdict), measured, "figure")
        says = f"Table 3's network from {NAMES[row.method]} scores {row.accuracy:.2f} on {row.test}"
        yield Claim(f"Table {row.table}", says, finding, 31, settings=TRAINING)


def _choices(read: Reader, published: Reader) -> Iterator[Claim]:
    sampled = read("dnn_sampled").query("method == 'GP'")
    trials = sampled.pivot_table("trials", "seed", "choice", fill_value=0)
    trials = trials.reindex(columns=["relu", "sigmoid", "adam", "sgd"], fill_value=0)
    for where, more, less in [("Fig. 2", "ReLU", "sigmoid"), ("Fig. 3", "Adam", "SGD")]:
        finding = beats({"more trials:": trials[more.lower()] - trials[less.lower()]}, 1, 1)
        says = f"The Bayesian search tries {more} more often than {less}"
        yield Claim(where, says, finding, 33, settings=TRAINING)
    best = read("dnn_best_settings").query("method == 'GP'")
    printed = published("dnn_settings").set_index("method").loc["GP"]
    choices = (best["activation"] == printed.activation) & (best["optimizer"] == printed.optimizer)
    shape = (best["n_layers"] == printed.n_layers) & (best["dropout"] >= printed.dropout - 0.1)
    # `chance` is how often a setting drawn at random from the paper's space would agree.
    for says, same, chance in [
        ("uses ReLU and Adam", choices, 1 / 3 * 1 / 2),
        ("has one layer and a dropout near 0.6", shape, 1 / 3 * 1 / 5),
    ]:
        beyond_chance = binomtest(int(same.sum()), len(same), chance, "greater").pvalue < 0.05
        measured = f"in {same.sum()} of {len(same)} searches"
        finding = weighed(
            same.mean() > 0.5 and beyond_chance, not same.any(), measured, "as stated"
        )
        says = f"The Bayesian search's best network {says}"
        yield Claim("Table 3", says, finding, 33, settings=TRAINING)


def _one_model(read: Reader, published: Reader) -> Iterator[Claim]:
    errors = read("dnn_table_checks").pivot(index="method", columns="test", values="errors")
    whole, part = errors["KDDTest+"], errors["KDDTest-21"]
    counts = "; ".join(
        f"{part[method]:,} against {whole[method]:,} for {name}" for method, name in NAMES.items()
    )
    ways = read("dnn_test_encodings").query("moved != 'none'")
    ways = ways.pivot(index=["moved", "ranges", "method", "seed"], columns="test", values="errors")
    puzzling = ways["KDDTest-21"] > ways["KDDTest+"]
    measured = (
        f"their errors on KDDTest-21 and on KDDTest+, which contains it, are {counts}. One-hot "
        "encoding each test file on its own is a possible explanation: it gives more errors on "
        f"the part than on the whole in {puzzling.sum()} of our {len(puzzling)} attempts"
    )
    says = "Tables 4 and 5 score the same networks on consistently encoded rows"
    yield Claim("Tables 4-5", says, self_consistent((part <= whole).all(), measured), 31)


def _arithmetic(read: Reader, published: Reader) -> Iterator[Claim]:
    checks = read("dnn_table_checks")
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
    yield Claim("Tables 4-5", says, printed_rightly(not off.any(), measured.strip("; ")), 31)
