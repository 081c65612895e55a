from dataclasses import fields

import numpy as np
import pytest

from ids_core import ELMClassifier
from ids_core.elm.transfer import TransferSolver
from ids_core.federated.encryption import NoCipher
from ids_core.federated.party import Party, sum_rows
from ids_core.federated.protocol import METHODS, Plan, Reply, Request, coordinate

pytest.importorskip("tenseal")

from ids_core.federated.encryption import Key

KEY = Key.generate()
X = np.random.default_rng(0).normal(size=(120, 4))
Y = np.where(X[:, 0] > 0, "attack", "normal")


def party(name, number, key=KEY, encoder_id="", **elm):
    cloud = ELMClassifier(**{"n_hidden": 20, "random_state": 0} | elm).fit(X[:30], Y[:30])
    own = slice(30 * number, 30 * number + 30)
    return Party(name, cloud, sum_rows(name, cloud, X[own], Y[own]), key, encoder_id)


def run(plan, parties, key=KEY):
    """Return the rounds, and every byte that passed the aggregator in either direction."""
    seen = []

    def exchange(request):
        replies = [member.answer(request) for member in parties]
        encrypted = [request.total, *(reply.update for reply in replies)]
        seen.extend(part for message in encrypted if message for part in message.to_frames())
        return replies

    return coordinate(plan, key.public(), exchange), b"".join(seen)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("key", [KEY, NoCipher()], ids=["encrypted", "control in the clear"])
def test_no_message_holds_rows_or_plain_weights(method, key):
    a, b = party("a", 1, key), party("b", 2, key)
    plan = Plan(method, 2, rounds=1)
    weights, _ = TransferSolver(a.sums, plan.C1, plan.C2).solve(a.cloud.coef_)
    _, traffic = run(plan, [a, b], key)
    secrets = np.concatenate(
        [m.ravel() for m in (X[30:60], weights, a.sums.gram[0], a.cloud.coef_)]
    )
    encodings = [secrets, np.rint(secrets * 2**28).astype(np.int64)]
    found = any(value.tobytes() in traffic for values in encodings for value in values)
    assert found == isinstance(key, NoCipher)
    assert [field.name for field in fields(Reply)] == ["update", "converged"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"random_state": 1}, "from b .* same hidden layer"),
        ({"n_hidden": 21}, "from b .* same hidden layer"),
        ({"activation": "tanh"}, "from b .* same hidden layer"),
        ({"encoder_id": "another"}, "from b .* same hidden layer"),
        ({"key": Key.generate()}, "from b was encrypted with key"),
    ],
)
def test_a_party_with_another_model_or_key_is_refused(method, change, cause):
    with pytest.raises(ValueError, match=cause):
        run(Plan(method, 2), [party("a", 1), party("b", 2, **change)])


def test_the_average_is_over_the_parties_that_answered():
    present, alone = [party("a", 1), party("b", 2)], [party("a", 1), party("b", 2)]
    rounds, _ = run(Plan("fltrelm", 3, rounds=2), present)
    run(Plan("fltrelm", 2, rounds=2), alone)
    assert [record.senders for record in rounds] == [("a", "b")] * 2
    assert np.array_equal(present[0].personal.coef_, alone[0].personal.coef_)


def test_a_replayed_update_is_refused():
    a, b = party("a", 1), party("b", 2)
    stale = []

    def exchange(request):
        stale.append(b.answer(request))
        return [a.answer(request), stale[0]]

    with pytest.raises(ValueError, match="from b holds 'fltrelm round 1"):
        coordinate(Plan("fltrelm", 2), KEY.public(), exchange)


def test_a_party_follows_a_change_of_penalties_between_requests():
    def update(member, C1):
        reply = member.answer(Request(Plan("fltrelm", 2, C1=C1), 0, None, final=False))
        return member.key.decrypt(reply.update, subject=reply.update.subject)

    member = party("a", 1, NoCipher())
    first, second = update(member, C1=10), update(member, C1=1)
    assert not np.allclose(first, second)
    assert np.array_equal(second, update(party("a", 1, NoCipher()), C1=1))
