"""The table that docs/federation.md quotes from the results of notebook 25."""

from tools.quoted import _result, _table

NAMES = {
    "local only": "each party alone",
    "FLTrELM as described": "FLTrELM's personal models",
    "FLTrELM, transfer in every round": "FLTrELM's personal models",
    "average": "FLTrELM's average",
    "pooled": "the pooled ELM",
    "transfer from pooled": "personal models from the pooled ELM",
    "LightGBM": "LightGBM, with all flows in one place",
}


def networks() -> None:
    runs = _result("fltrelm_networks")
    home, away = runs.query("party == network"), runs.query("party != network")
    means = home.pivot_table("balanced_accuracy", "method", "party", sort=False)
    means["Mean at home"] = means.mean(axis=1)
    means["On the others"] = away.groupby("method")["balanced_accuracy"].mean()
    cells = means.map(lambda share: f"{100 * share:.1f}")
    _table(
        {"Balanced accuracy (%)": name, **cells.loc[method]}
        for method, name in NAMES.items()
        if method in cells.index
    )
