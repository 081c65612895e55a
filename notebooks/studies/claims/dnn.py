"""The claims of the paper on a Bayesian search for a DNN."""

from collections.abc import Iterator

import pandas as pd
from scipy.stats import binomtest

from studies.claims.rules import (
    Claim,
    Finding,
    Reader,
    beats,
    gains,
    listed,
    paired,
    reaches,
    self_consistent,
    weighed,
)

TRAINING = "epochs, batch size and validation rows"
NAMES = {"GP": "the Bayesian search", "random": "random search"}
ROUNDING, NEAR_ACCURACY = 0.0002, 0.002
OTHER_SCORES = ["precision", "recall", "f1"]
MAIN = {
    "ahead": "The Bayesian search finds a more accurate network than random search, on KDDTest+",
    "size of lead": "The Bayesian search beats random search by 5.49 points of KDDTest+ accuracy",
    "other scores": "The Bayesian search beats random search in KDDTest+ precision, recall and F1",
    "KDDTest+ figure": "The Bayesian search's network has an accuracy of 82.95% on KDDTest+",
    "KDDTest-21 figure": "The Bayesian search's network has an accuracy of 54.99% on KDDTest-21",
}


def claims(read: Reader, published: Reader) -> Iterator[Claim]:
    for part in (_main, _winners, _networks, _choices, _data, _one_model, _arithmetic):
        yield from part(read, published)


def main_findings(winners: pd.DataFrame, paper: pd.DataFrame) -> dict[str, Finding]:
    """Judge the main claims, by short name, on a row for each method, seed and test file.

    The claim about other scores is left out if `winners` has only the accuracy.
    """
    # A network that never gives the positive class has no precision, which counts as 0.
    winners = winners.rename(columns={"detection_rate": "recall"}).fillna({"precision": 0})
    lead = _leads(winners, "KDDTest+", ["accuracy"])
    found = {"ahead": beats(lead), "size of lead": gains(lead, _printed_lead(paper, "KDDTest+"))}
    if "precision" in winners:
        found["other scores"] = beats(_leads(winners, "KDDTest+", OTHER_SCORES))
    for row in paper.query("method == 'GP'").itertuples():
        runs = winners[(winners["test"] == row.test) & (winners["method"] == "GP")]
        found[f"{row.test} figure"] = reaches(runs, {"accuracy": row.accuracy / 100})
    return found


def _as_printed(runs: pd.DataFrame) -> pd.DataFrame:
    """The scores with normal as the positive class, which is what the printed ones fit."""
    return runs.query("positive == 'normal'").rename(columns={"detection_rate": "recall"})


def _leads(winners: pd.DataFrame, test: str, scores: list[str]) -> dict[str, pd.Series]:
    """The Bayesian search's lead over random search, by seed, in each score."""
    tables = {score: paired(winners[winners["test"] == test], score, ["seed"]) for score in scores}
    return {
        f"lead in {score.replace('f1', 'F1')}": table["GP"] - table["random"]
        for score, table in tables.items()
    }


def _printed_lead(paper: pd.DataFrame, test: str) -> dict[str, float]:
    accuracy = paper.set_index(["test", "method"])["accuracy"][test] / 100
    return {"lead in accuracy": accuracy["GP"] - accuracy["random"]}


def _main(read: Reader, published: Reader) -> Iterator[Claim]:
    found = main_findings(_as_printed(read("dnn_winners")), published("dnn_scores"))
    for name, says in MAIN.items():
        where = "Table 5" if "KDDTest-21" in name else "Table 4"
        yield Claim(where, says, found[name], 34, TRAINING, main=True)


def _winners(read: Reader, published: Reader) -> Iterator[Claim]:
    winners, paper = _as_printed(read("dnn_winners")), published("dnn_scores")
    finding = beats(_leads(winners, "KDDTest-21", ["accuracy", "precision", "f1"]))
    says = "The Bayesian search beats random search in accuracy, precision and F1 on KDDTest-21"
    yield Claim("§IV-E", says, finding, 34, TRAINING)
    finding = gains(_leads(winners, "KDDTest-21", ["accuracy"]), _printed_lead(paper, "KDDTest-21"))
    says = "The Bayesian search beats random search by 3.43 points of accuracy on KDDTest-21"
    yield Claim("Table 5", says, finding, 34, TRAINING)
    for _, row in paper.iterrows():
        runs = winners.groupby(["test", "method"]).get_group((row.test, row.method))
        where, network = f"Table {row.table}", f"{NAMES[row.method]}'s network"
        if row.method == "random":
            says = f"Random search's network has an accuracy of {row.accuracy:.2f}% on {row.test}"
            yield Claim(where, says, reaches(runs, {"accuracy": row.accuracy / 100}), 34, TRAINING)
        says = f"On {row.test}, {network} has the printed precision, recall and F1"
        yield Claim(where, says, reaches(runs, dict(row[OTHER_SCORES] / 100)), 34, TRAINING)


def _networks(read: Reader, published: Reader) -> Iterator[Claim]:
    networks = _as_printed(read("dnn_published_networks")).groupby(["test", "method"])
    for _, row in published("dnn_scores").iterrows():
        runs = networks.get_group((row.test, row.method))
        finding = reaches(runs, {"accuracy": row.accuracy / 100})
        says = (
            f"Table 3's network from {NAMES[row.method]} scores {row.accuracy:.2f}% on {row.test}"
        )
        yield Claim(f"Table {row.table}", says, finding, 31, "epochs and batch size")


def _choices(read: Reader, published: Reader) -> Iterator[Claim]:
    sampled = read("dnn_sampled").query("method == 'GP'")
    trials = sampled.pivot_table("trials", "seed", "choice", fill_value=0)
    trials = trials.reindex(columns=["relu", "sigmoid", "adam", "sgd"], fill_value=0)
    for where, more, less in [("Fig. 2", "ReLU", "sigmoid"), ("Fig. 3", "Adam", "SGD")]:
        finding = beats({"more trials:": trials[more.lower()] - trials[less.lower()]}, 1, 1)
        says = f"The Bayesian search tries {more} more often than {less}"
        yield Claim(where, says, finding, 33, TRAINING)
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
        yield Claim("Table 3", says, finding, 33, TRAINING)


def _data(read: Reader, published: Reader) -> Iterator[Claim]:
    counted = read("data_classes").set_index("file").loc["KDDTrain+", "normal"]
    printed = published("dnn_rows").set_index("split").loc["KDDTrain+", "normal"]
    finding = self_consistent(counted == printed, f"the file has {counted:,}")
    yield Claim("Table 1", f"KDDTrain+ has {printed:,} normal rows", finding, 31)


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
    yield Claim("Tables 4-5", says, self_consistent(not off.any(), measured.strip("; ")), 31)
