"""Compare optimisers at equal evaluations: the runs, their rank tests and their plots."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from time import process_time
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import chi2, wilcoxon

from ids_core._utils.checks import check_count
from ids_core.cluster.grid import run_grid
from ids_core.compare.uncertainty import holm
from ids_core.data.flows import Flows
from ids_core.data.splits import stratified_sample
from ids_core.elm.alignment import KernelAlignment
from ids_core.elm.multikernel import decode_kernel, kernel_bounds
from ids_core.features.encoding import FlowEncoder
from ids_core.features.selection import ReliefF
from ids_core.metaheuristics import Optimizer
from ids_core.metaheuristics.loop import check_bounds, check_optimizer, maximize

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALPHA = 0.05
ALIGNMENT_ROWS = 10_000


class Problem(NamedTuple):
    """A function to maximise, as `maximize` takes it, and its highest value if that is known."""

    f: Callable[[NDArray], float]
    bounds: ArrayLike
    optimum: float = np.nan


@dataclass(frozen=True, eq=False, repr=False)
class OptimizerStudy:
    """What `compare_optimizers` found. Printed, it says who leads and whether the lead holds.

    Tests pair the runs by problem and seed, so they speak of these problems and of no others.
    Where a method takes a `population`, the default is the largest.

    Attributes
    ----------
    runs : a row a run: problem, method, population, seed, fitness, evaluations, CPU seconds, the
        problem's optimum if given, and the shortfall from it, or else from the best of any run.
    history : the best fitness and its shortfall after every `population` evaluations of each run.
    moved : as `runs`, for the largest population with each problem's origin moved.
    """

    runs: pd.DataFrame
    history: pd.DataFrame
    moved: pd.DataFrame

    def ranks(self, population: int | None = None) -> pd.DataFrame:
        """A row a method, best first: its mean rank and the p-values of two tests.

        Friedman's test asks whether any methods differ. Wilcoxon's sets each against the first,
        with Holm's correction for all pairs. At the largest population there are also the mean
        rank with the origin moved, and the problems on which that costs the method a lead.
        """
        fitness = _paired(self.runs, population)
        ranks = fitness.rank(axis=1, ascending=False)
        table = ranks.mean().sort_values(kind="stable").to_frame("mean_rank")
        table["friedman_p"] = _friedman(ranks)
        table["wilcoxon_holm_p"] = self.p_values(population)[table.index[0]].drop(table.index[0])
        if len(self.moved) and population in (None, self.runs["population"].max()):
            table["moved_rank"] = _paired(self.moved).rank(axis=1, ascending=False).mean()
            lost = self.lost_leads().groupby("method")["problem"]
            table["lead_lost_on"] = lost.agg(", ".join).reindex(table.index).fillna("")
        return table

    def p_values(self, population: int | None = None) -> pd.DataFrame:
        """Wilcoxon's two-sided signed-rank test for each two methods, with Holm's correction."""
        fitness = _paired(self.runs, population)
        pairs = list(combinations(fitness, 2))
        table = pd.DataFrame(1.0, fitness.columns, fitness.columns)
        raw = np.array([_wilcoxon(fitness[a], fitness[b], "two-sided") for a, b in pairs])
        for (a, b), p_value in zip(pairs, holm(raw), strict=True):
            table.loc[a, b] = table.loc[b, a] = p_value
        return table

    def lost_leads(self) -> pd.DataFrame:
        """A row for each problem and method whose lead `over` others needs the origin where it is.

        Such a method beats them, does worse when the origin moves, and then beats them no longer,
        each by Wilcoxon's one-sided test at 5%. That takes at least five seeds.
        """

        def beats(a: pd.Series, b: pd.Series) -> bool:
            return _wilcoxon(a, b, "greater") < ALPHA

        rows = []
        for problem, runs in self.moved.groupby("problem", sort=False):
            here, moved = _paired(self.runs[self.runs["problem"] == problem]), _paired(runs)
            for a in (a for a in here if beats(here[a], moved[a])):
                over = [b for b in here if beats(here[a], here[b]) > beats(moved[a], moved[b])]
                if over:
                    rows.append((problem, a, ", ".join(over)))
        return pd.DataFrame(rows, columns=["problem", "method", "over"])

    def __repr__(self) -> str:
        ranks = self.ranks()
        level = ranks.index[ranks["wilcoxon_holm_p"] >= ALPHA]
        sentences = [
            f"After {self.runs['evaluations'].max():,} evaluations, {ranks.index[0]} has the best "
            f"mean rank, {ranks['mean_rank'].iloc[0]:.2f} among {len(ranks)}.",
            f"Wilcoxon's test cannot tell it from {', '.join(level)}."
            if len(level)
            else "Wilcoxon's test tells it from every other method.",
        ]
        lost = [
            f"On {problem}, {method}'s lead over {over} disappears when the origin is moved."
            for problem, method, over in self.lost_leads().to_numpy()
        ]
        if len(self.moved) and not lost:
            sentences.append("No lead was shown to disappear when the origin is moved.")
        return " ".join(sentences + lost)

    def plot_convergence(self, y: str = "fitness", population: int | None = None) -> "Figure":
        """Plot the best "fitness" so far, or its "shortfall", against the evaluations made."""
        from ids_core.compare.optimizer_plots import plot_lines

        return plot_lines(_at(self.history, population), "evaluations", [y], {})

    def plot_grid(
        self, y: str | Sequence[str] = "fitness", published: Mapping[str, float] | None = None
    ) -> "Figure":
        """Plot "fitness", "shortfall" or "seconds", or a row for each, against the population.

        `published` maps a problem to the fitness that a paper reports, which is drawn as a line.
        """
        from ids_core.compare.optimizer_plots import plot_lines

        return plot_lines(
            self.runs, "population", [y] if isinstance(y, str) else y, published or {}
        )

    def plot_ranks(self, population: int | None = None) -> "Figure":
        """Draw the critical-difference diagram: bars join methods that `p_values` cannot part."""
        from ids_core.compare.optimizer_plots import plot_ranks

        mean_ranks = _paired(self.runs, population).rank(axis=1, ascending=False).mean()
        return plot_ranks(mean_ranks, self.p_values(population))


def compare_optimizers(
    methods: Mapping[str, str | Optimizer] | Sequence[str],
    problems: Mapping[str, Any],
    *,
    populations: Iterable[int] = (5, 10, 15, 20, 25),
    iterations: int = 20,
    seeds: int = 20,
    move_origin: bool = True,
    n_jobs: int = 1,
    scheduler: Any = None,
    progress: bool = True,
) -> OptimizerStudy:
    """Run every method on every problem, for population × (iterations + 1) evaluations.

    Parameters
    ----------
    methods : maps a name to any `method` of `maximize`. A list of our methods' names works too.
    problems : maps a name to (f, bounds) or (f, bounds, optimum), where f is to be maximised; to
        `Flows`, which stand for the alignment of four Gaussians on up to 10,000 of their rows,
        prepared as in the multiple-kernel paper; or to a list of these, one for each seed.
    seeds : the runs of each method at each population. They have the seeds 0, 1, 2 and so on.
    move_origin : also run the largest population with each axis moved by its whole range, away
        from zero. The problem is the same, so this exposes a method that is drawn to the origin.
    n_jobs, scheduler : the processes to use (-1 for all), or a Dask scheduler's address or client.
        The results do not depend on either.
    """
    if not isinstance(methods, Mapping):
        methods = {str(name): name for name in methods}
    optimizers = {str(name): check_optimizer(method) for name, method in methods.items()}
    sizes = sorted(set(populations))
    if len(optimizers) < 2 or not sizes or not problems or not isinstance(problems, Mapping):
        raise ValueError("Give two methods or more, a population, and problems as {name: problem}.")
    check_count("seeds", seeds)
    draws: list[tuple[str, int, Problem]] = []
    for name, given in problems.items():
        if isinstance(given, list) and len(given) == seeds and not callable(given[0]):
            draws += [(str(name), seed, _problem(name, one)) for seed, one in enumerate(given)]
        else:
            draws += product([str(name)], range(seeds), [_problem(name, given)])
    settings = [(size, False) for size in sizes] + [(sizes[-1], True)] * move_origin

    def searches(draw: tuple[str, int, Problem]) -> list[Any]:
        name, seed, problem = draw
        return [
            {"problem": name, "method": method, "population": size, "seed": seed}
            | _search(problem, optimizers[method], size, iterations, seed, moved)
            for (size, moved), method in product(settings, optimizers)
        ]

    options = {"n_jobs": n_jobs, "scheduler": scheduler, "progress": progress}
    table = run_grid(searches, {"draw": draws}, **options)
    instance = table.pop("draw").map(lambda draw: id(draw[2]))  # Seeds may have their own problems.
    best = table["optimum"].fillna(table["fitness"].groupby(instance).transform("max"))
    table["shortfall"], is_moved = best - table["fitness"], table.pop("moved")
    history = table.assign(fitness=table.pop("history"), best=best)[~is_moved].explode("fitness")
    history = history.astype({"fitness": float}).drop(columns="seconds")
    history["evaluations"] = (history.groupby(level=0).cumcount() + 1) * history["population"]
    history["shortfall"] = history.pop("best") - history["fitness"]
    parts = table[~is_moved], history, table[is_moved]
    return OptimizerStudy(*(part.reset_index(drop=True) for part in parts))


def _problem(name: str, given: Any) -> Problem:
    if isinstance(given, Flows) and given.y is not None:
        flows = given.determined()
        flows = flows.take(stratified_sample(np.asarray(flows.y), ALIGNMENT_ROWS, 0, at_least=2))
        encoder = FlowEncoder(numeric="bins", categorical="codes", n_bins=20).fit(flows.X)
        X, y = encoder.transform(flows.X), np.asarray(flows.y, dtype=str)
        X = ReliefF(10, min(15, X.shape[1]), discrete=encoder.discrete_).fit_transform(X, y)
        alignment = KernelAlignment(X, y)
        return Problem(lambda position: alignment(*decode_kernel(position)), kernel_bounds(4))
    if isinstance(given, tuple | list) and len(given) in (2, 3) and callable(given[0]):
        check_bounds(given[1])
        return Problem(*given)
    raise ValueError(
        f"The problem {name!r} must be (f, bounds), labelled Flows, or a list with one of those "
        f"for each seed, not {given!r:.80}."
    )


def _search(
    problem: Problem, method: Optimizer, population: int, iterations: int, seed: int, moved: bool
) -> dict[str, Any]:
    box, f = check_bounds(problem.bounds), problem.f
    offset = moved * np.where(box.low + box.high < 0, -1, 1) * box.span
    start = process_time()
    found = maximize(
        (lambda x: f(box.clip(x - offset))) if moved else f,
        np.column_stack([box.low + offset, box.high + offset]),
        method=method,
        population=population,
        iterations=iterations,
        random_state=seed,
    )
    row = {"fitness": found.fun, "evaluations": found.nfev, "seconds": process_time() - start}
    return row | {"optimum": float(problem.optimum), "history": found.history, "moved": moved}


def _at(runs: pd.DataFrame, population: int | None) -> pd.DataFrame:
    sizes = sorted(set(runs["population"]))
    if population not in (None, *sizes):
        raise ValueError(f"population must be one of {sizes}, not {population!r}.")
    return runs[runs["population"] == (population or sizes[-1])]


def _paired(runs: pd.DataFrame, population: int | None = None) -> pd.DataFrame:
    """The fitness at one population: a row for each problem and seed, and a column a method."""
    table = _at(runs, population).pivot(index=["problem", "seed"], columns="method")["fitness"]
    return table[runs["method"].unique()]


def _friedman(ranks: pd.DataFrame) -> float:
    """Friedman's p-value, corrected for ties. SciPy's refuses two methods."""
    centred = ranks.to_numpy() - (ranks.shape[1] + 1) / 2
    freedom, spread = ranks.shape[1] - 1, np.sum(centred**2)
    return chi2.sf(freedom * np.sum(centred.sum(axis=0) ** 2) / spread, freedom) if spread else 1.0


def _wilcoxon(a: pd.Series, b: pd.Series, alternative: str) -> float:
    """Wilcoxon's p-value. Values that differ only by rounding are ties, and are left out."""
    differences = (a - b)[~np.isclose(a, b, rtol=1e-12, atol=0)]
    return wilcoxon(differences, alternative=alternative).pvalue if len(differences) else 1.0
