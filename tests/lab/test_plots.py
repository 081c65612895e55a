import pytest
from matplotlib import pyplot

from ids_core.lab import plots


@pytest.mark.parametrize("name", ["woa", "firefly", "extra trees"])
def test_an_unknown_method_gets_an_unused_colour_and_marker(name):
    colours, markers = zip(*plots.LOOKS.values(), strict=True)
    assert plots.look(name)["color"] not in colours
    assert plots.look(name)["marker"] not in markers


def test_no_two_unknown_methods_look_alike():
    names = [f"method {i}" for i in range(60)] + ["Method 1"]
    first = [plots.look(name) for name in names]
    assert len({tuple(look.values()) for look in first}) == len(names)
    assert [plots.look(name) for name in names] == first


def test_known_methods_that_share_a_look_are_told_apart_in_one_figure():
    looks = plots.looks(["GP", "PSO", "GWO", "GP"])
    assert looks["GP"] == plots.look("GP") == plots.look("PSO") != looks["PSO"]
    assert looks["GWO"] == plots.look("GWO")


@pytest.mark.parametrize(("n_labels", "n_columns"), [(3, 3), (6, 6), (7, 4)])
def test_a_long_legend_has_even_rows(n_labels, n_columns):
    figure, (ax,) = plots.panels()
    for label in range(n_labels):
        ax.plot([0, 1], label=str(label))
    plots.legend(figure)
    figure.draw_without_rendering()
    lefts = {round(text.get_window_extent().x0) for text in figure.legends[0].get_texts()}
    pyplot.close(figure)
    assert len(lefts) == n_columns
