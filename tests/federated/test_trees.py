import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from ids_core import ELMClassifier
from ids_core.federated import fit_fltrelm, fit_pooled, party, share_trees
from ids_core.federated.party import OwnFlows, sum_rows
from ids_core.federated.trees import SIDE_WEIGHT, grow_own_trees, grows_trees


def pairs(members):
    return [(own.X, own.y) for own in members]


def leaves(model, X):
    return model[-1].hidden(model[0].transform(X))


def test_the_layer_is_the_leaves_of_trees_that_each_party_grew_alone(members, traffic):
    members = [*members[:2], members[2].take(members[2].X["protocol_type"] != "icmp")]
    trees = share_trees(pairs(members), n_trees=5, n_leaves=12)
    alone = [grow_own_trees(own.X, own.y, 5, 12, 0) for own in members]
    assert alone[0][0].categories_ != alone[2][0].categories_  # so merging must renumber columns
    X = traffic.X[-300:]
    assert_array_equal(leaves(trees, X), np.hstack([leaves(model, X) for model in alone]))


def test_a_tree_splits_where_the_classes_part_and_the_encoder_learns_no_number():
    sizes = np.r_[100:140, 5000:5040]
    X, y = pd.DataFrame({"bytes": sizes}), np.where(sizes > 1000, "flood", "normal")
    model = fit_pooled(share_trees([(X, y)], n_trees=1), [(X, y)], encrypted=False)
    new = pd.DataFrame({"bytes": [0, 500, 5020, 1e30]})
    assert model.predict(new).tolist() == ["normal", "normal", "flood", "flood"]
    other = share_trees([(7 * X, y)], n_trees=1)[0]
    assert_array_equal(other.fills_, model[0].fills_)
    assert_array_equal(other.scales_, model[0].scales_)


def sent(X, y):
    """Every attribute of what a party sends."""
    return joblib.hash([vars(step) for step in grow_own_trees(X, y, 4, 8, 0)])


@pytest.mark.parametrize("seed", range(3))
def test_what_is_sent_is_the_same_for_any_values_between_the_same_lines_of_the_grid(seed):
    rng = np.random.default_rng(seed)
    steps = rng.integers(-40, 120, (400, 3))
    y = np.where(steps.sum(axis=1) > 120, "flood", "normal")

    def draw(steps):  # the lines lie halfway between the powers of 2 ** (1 / 4)
        return pd.DataFrame([1, 1, -1] * 2 ** ((steps + rng.uniform(-0.49, 0.49, steps.shape)) / 4))

    assert sent(draw(steps), y) == sent(draw(steps), y) != sent(draw(steps + 1), y)


def test_a_rare_symbol_is_not_sent_however_often_its_flow_repeats():
    sizes = np.r_[1:101, 5000:5009, [9000] * 50]
    services = ["http"] * 90 + ["dns"] * 10 + ["payroll"] * 9 + ["beacon"] * 50
    X = pd.DataFrame({"bytes": sizes, "service": services})
    y = np.where(sizes > 1000, "flood", "normal")
    assert grow_own_trees(X, y, 4, 8, 0)[0].categories_ == {"service": ["dns", "http"]}
    assert sent(X, y) == sent(X.replace({"payroll": "a", "beacon": "z"}), y)


def test_encrypted_pooling_is_ridge_regression_with_each_side_of_each_party_alike(members, trees):
    pytest.importorskip("tenseal")
    pooled = fit_pooled(trees, pairs(members))[-1]
    H = np.vstack([leaves(trees, own.X) for own in members])
    T = np.where(np.concatenate([own.y for own in members])[:, None] == pooled.classes_, 1, -1)
    weights = [compute_sample_weight("balanced", own.y == "normal") / len(own) for own in members]
    ridge = Ridge(1 / pooled.C, fit_intercept=False)
    ridge.fit(H, T, 2 * SIDE_WEIGHT * np.concatenate(weights))
    assert_allclose(pooled.coef_, ridge.coef_.T, atol=1e-5)


def test_no_empty_public_model_joins_an_average(members, trees):
    default, plain = (
        fit_fltrelm(trees, pairs(members), rounds=2, encrypted=False, public_share=share).cloud
        for share in (None, 0)
    )
    assert_array_equal(default[-1].coef_, plain[-1].coef_)


def test_a_party_with_one_class_grows_no_trees_but_adds_its_class(members):
    a, b = members[0], members[1].take(members[1].y == "dos")
    model = share_trees([(a.X, a.y), (b.X, b.y.replace("dos", "zombie"))], n_trees=2)
    assert model[-1].n_trees == 2
    assert "zombie" in model.classes_


@pytest.mark.filterwarnings("error")
def test_many_classes_are_not_taken_for_a_regression_target(members):
    own, names = members[0], [f"attack {number}" for number in range(30)]
    y = np.where(own.y == "normal", "normal", np.resize(names, len(own)))
    encoder, elm = share_trees([(own.X, y)], n_trees=1)
    public = ELMClassifier(5).partial_fit(encoder.transform(own.X), y, classes=elm.classes_)
    assert elm.classes_.tolist() == public.classes_.tolist() == sorted([*names, "normal"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X, y: (X.drop(columns="duration"), y), "has the column 'duration'"),
        (lambda X, y: (X.assign(service=1.0), y), "'service' holds symbols in one of"),
        (lambda X, y: (X, y[1:]), "200 rows but y has 199"),
    ],
)
def test_parties_that_do_not_match_are_refused(members, change, cause):
    with pytest.raises(ValueError, match=cause):
        share_trees([*pairs(members[1:2]), change(members[2].X, members[2].y)], n_trees=1)


def test_someone_must_have_both_sides(members):
    with pytest.raises(ValueError, match="No party could grow a tree"):
        share_trees(pairs(own.take(own.y == "normal") for own in members))


@given(st.lists(st.booleans(), min_size=1), st.integers(0, 20))
def test_the_rows_that_grow_trees_are_half_of_each_side_in_any_chunks(sides, cut):
    attack = np.array(sides)
    whole, first = grows_trees(attack), attack[:cut]
    assert (whole & attack).sum() == (attack.sum() + 1) // 2
    assert (whole & ~attack).sum() == ((~attack).sum() + 1) // 2
    assert_array_equal(grows_trees(attack[cut:], (~first).sum(), first.sum()), whole[cut:])


def test_chunks_give_the_whole_files_sums_and_a_sample_that_grew_no_tree(
    members, trees, monkeypatch
):
    monkeypatch.setattr(party, "SAMPLE_ROWS", 100)
    flows = members[0].take(np.argsort(np.asarray(members[0].y), kind="stable"))
    flows.X["duration"] = np.arange(600.0)
    own = OwnFlows("a", trees)
    for chunk in np.array_split(np.arange(600), 7):  # most hold one side only
        own.add(flows.take(chunk))
    for found, rows in (
        (own.sums(), slice(None)),
        (own.sums_without(flows.X[:250], np.asarray(flows.y[:250])), slice(250, None)),
    ):
        expected = sum_rows("a", trees, flows.X[rows], flows.y[rows])
        assert_allclose(found.gram, expected.gram, atol=1e-10)
        assert_allclose(found.moments, expected.moments, atol=1e-10)
    sampled = own.sample.X["duration"].to_numpy(int)
    assert len(sampled) == 100 and (np.diff(sampled) > 0).all()
    assert 250 < sampled.mean() < 350
    assert not grows_trees(np.asarray(flows.y != "normal"))[sampled].any()
    assert own.sample.y.tolist() == flows.y.iloc[sampled].tolist()
