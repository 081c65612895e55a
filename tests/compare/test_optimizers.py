from dataclasses import replace

import pandas as pd
import pytest
from matplotlib import pyplot
from scikit_posthocs import posthoc_wilcoxon
from scipy import stats

from ids_core import maximize, simulate_dataset
from ids_core.compare import compare_optimizers

BOX = [(-5, 5)] * 8
QUICK = {"populations": [4], "iterations": 2, "seeds": 2, "progress": False}


def sphere(x):
    return -x @ x


def bowl(x):
    return sphere(x - 2)


def shrink(box, population, iterations, rng):
    """Finds the sphere's optimum without looking at a single fitness."""
    agents = box.sample(population, rng)
    while True:
        yield agents
        agents = agents / 2


@pytest.fixture(scope="module")
def study():
    methods = {"shrink": shrink, "PSO": "pso", "DE": "de", "random": "random"}
    problems = {"sphere": (sphere, BOX, 0), "bowl": (bowl, BOX)}
    return compare_optimizers(
        methods, problems, populations=(10, 4), iterations=8, seeds=8, progress=False
    )


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def largest(study):
    return study.runs.query("population == 10").sort_values(["problem", "seed"], kind="stable")


def test_each_run_is_a_call_of_maximize(study):
    assert len(study.runs) == 2 * 4 * 2 * 8
    assert (study.runs.evaluations == 9 * study.runs.population).all()
    found = maximize(bowl, BOX, method="de", population=4, iterations=8, random_state=3)
    one = "problem == 'bowl' and method == 'DE' and population == 4 and seed == 3"
    assert study.runs.query(one).fitness.item() == found.fun
    assert study.history.query(one).fitness.tolist() == found.history.tolist()
    assert study.history.query(one).evaluations.tolist() == list(range(4, 37, 4))


def test_the_shortfall_is_from_the_optimum_or_else_from_the_best_run(study):
    runs = pd.concat([study.runs, study.moved]).set_index("problem")
    assert (runs.shortfall["sphere"] == -runs.fitness["sphere"]).all()
    assert runs.shortfall["bowl"].min() == 0


def test_the_rank_tests_agree_with_scipy_and_scikit_posthocs(study):
    runs, table = largest(study), study.ranks()
    fitness = runs.pivot(index=["problem", "seed"], columns="method", values="fitness")
    expected = stats.rankdata(-fitness, axis=1).mean(axis=0)
    assert table.mean_rank[fitness.columns].tolist() == expected.tolist()
    assert table.mean_rank.is_monotonic_increasing
    friedman = stats.friedmanchisquare(*fitness.to_numpy().T).pvalue
    assert table.friedman_p.tolist() == pytest.approx([friedman] * 4)
    pairs = posthoc_wilcoxon(runs, "fitness", "method", p_adjust="holm")
    assert study.p_values().to_numpy() == pytest.approx(pairs.to_numpy())
    first, *others = table.index
    assert table.wilcoxon_holm_p[others].tolist() == pytest.approx(pairs[first][others].tolist())


def test_friedmans_test_allows_for_ties(study):
    tied = replace(study, runs=study.runs.assign(fitness=study.runs.fitness // 15))
    fitness = largest(tied).groupby("method").fitness.agg(list)
    expected = stats.friedmanchisquare(*fitness).pvalue
    assert tied.ranks().friedman_p.iloc[0] == pytest.approx(expected)


def test_a_lead_that_needs_the_origin_is_reported(study):
    assert study.lost_leads().to_numpy().tolist() == [["sphere", "shrink", "PSO, DE, random"]]
    assert study.ranks().lead_lost_on.to_dict() == {
        "shrink": "sphere",
        **dict.fromkeys(["PSO", "DE", "random"], ""),
    }
    assert "On sphere, shrink's lead over PSO, DE, random disappears" in str(study)


def test_moving_the_origin_leaves_the_problem_the_same(study):
    here, moved = (
        r.query("method != 'shrink' and population == 10") for r in (study.runs, study.moved)
    )
    assert moved.fitness.tolist() == pytest.approx(here.fitness.tolist())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seeds", [1, 3])
def test_equal_methods_tie_and_can_be_drawn(seeds):
    flat = {"flat": (lambda x: 1.0, BOX)}
    study = compare_optimizers(["pso", "de"], flat, **QUICK | {"seeds": seeds})
    assert study.ranks().iloc[1].tolist() == [1.5, 1, 1, 1.5, ""]
    for figure in study.plot_convergence("shortfall"), study.plot_grid(), study.plot_ranks():
        figure.draw_without_rendering()


def test_the_grid_shows_means_with_their_intervals_and_the_papers_level(study):
    figure = study.plot_grid(["fitness", "shortfall"], published={"bowl": -3})
    assert [ax.get_title() for ax in figure.axes] == ["sphere", "bowl", "", ""]
    runs = largest(study).query("problem == 'bowl' and method == 'PSO'")
    top, bottom = figure.axes[1], figure.axes[3]
    lines = {line.get_label(): line.get_ydata()[-1] for line in top.lines}
    assert (lines["PSO"], lines["paper"]) == pytest.approx((runs.fitness.mean(), -3))
    interval = stats.ttest_1samp(runs.fitness, 0).confidence_interval()
    assert top.collections[1].get_segments()[-1][:, 1] == pytest.approx(interval)
    interval = stats.quantile_test(runs.shortfall).confidence_interval()
    assert bottom.collections[1].get_segments()[-1][:, 1].max() == interval.high


def test_the_convergence_plot_is_against_evaluations(study):
    line = study.plot_convergence(population=4).axes[0].lines[1]
    runs = study.runs.query("problem == 'sphere' and method == 'PSO' and population == 4")
    assert line.get_xydata()[-1] == pytest.approx([36, runs.fitness.mean()])


def test_flows_and_a_problem_for_each_seed_give_the_same_runs_in_parallel():
    problems = {
        "flows": simulate_dataset("nsl-kdd", "train", 200, 0),
        "by seed": [(lambda x: 0, BOX), (lambda x: 1, BOX)],
    }
    serial, parallel = (
        compare_optimizers({"mine": shrink, "GA": "ga"}, problems, n_jobs=n, **QUICK).runs
        for n in (1, 2)
    )
    pd.testing.assert_frame_equal(serial.drop(columns="seconds"), parallel.drop(columns="seconds"))
    fitness = serial.set_index("problem").fitness
    assert fitness["by seed"].tolist() == [0, 0, 1, 1]
    assert not serial.query("problem == 'by seed'").shortfall.any()
    assert 0 < fitness["flows"].max() < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["pso"]}, "two methods"),
        ({"methods": ["pso", "woa"]}, "one of"),
        ({"problems": (sphere, BOX)}, "name: problem"),
        ({"problems": {"bare": sphere}}, "'bare' must be"),
        ({"problems": {"short": [(sphere, BOX)]}}, "for each seed"),
        ({"problems": {"a file": "flows.csv"}}, "'a file' must be"),
        ({"problems": {"p": (sphere, [(1, 0)])}}, "low above"),
        ({"seeds": 0}, "seeds"),
    ],
)
def test_bad_input_is_named(options, message):
    valid = {"methods": ["pso", "de"], "problems": {"p": (sphere, BOX)}, **QUICK}
    with pytest.raises(ValueError, match=message):
        compare_optimizers(**valid | options)
