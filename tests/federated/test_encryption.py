import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

tenseal = pytest.importorskip("tenseal")

from ids_core.federated import encryption  # noqa: E402
from ids_core.federated.encryption import (  # noqa: E402
    LARGEST_SUM,
    SLOTS,
    EncryptedVector,
    Key,
)

KEY, OTHER_KEY = Key.generate(), Key.generate()
PUBLIC = KEY.public()


def encrypt(values, sender="a", key=PUBLIC, subject="test", max_senders=3):
    return key.encrypt(values, subject=subject, sender=sender, max_senders=max_senders)


def decrypted(message, key=KEY):
    return key.decrypt(message, subject="test")


@given(
    size=st.sampled_from([1, 7, SLOTS - 2, SLOTS - 1, SLOTS, 2 * SLOTS + 5]),
    scale=st.sampled_from([1e-6, 1.0, 1e6]),
    seed=st.integers(0, 100),
)
def test_a_sum_is_the_sum_of_the_rounded_values(size, scale, seed):
    values = np.random.default_rng(seed).uniform(-scale, scale, (3, size))
    total = decrypted(
        PUBLIC.add(encrypt(row, name) for row, name in zip(values, "abc", strict=True))
    )
    assert np.array_equal(total, (np.rint(values * 2**28) / 2**28).sum(axis=0))


def test_the_order_and_grouping_of_a_sum_do_not_change_it(capfd):
    values = np.random.default_rng(0).normal(size=(3, SLOTS + 1))
    a, b, c = (encrypt(row, name) for row, name in zip(values, "abc", strict=True))
    totals = [PUBLIC.add(order) for order in itertools.permutations([a, b, c])]
    totals.append(PUBLIC.add([c, PUBLIC.add([a, b])]))
    assert {total.senders for total in totals} == {("a", "b", "c")}
    assert len({decrypted(total).tobytes() for total in totals}) == 1
    assert capfd.readouterr() == ("", "")


def test_the_parameters_give_128_bit_security():
    from tenseal import sealapi

    context = KEY._context.seal_context().data
    bits = context.key_context_data().total_coeff_modulus_bit_count()
    assert context.key_context_data().parms().poly_modulus_degree() == SLOTS
    assert bits <= sealapi.CoeffModulus.MaxBitCount(SLOTS, sealapi.SEC_LEVEL_TYPE.TC128)


def test_the_most_senders_of_the_largest_values_leave_noise_to_spare():
    limit = LARGEST_SUM // encryption.MAX_SENDERS
    message = encrypt([limit, -limit], max_senders=encryption.MAX_SENDERS)
    vector = tenseal.bfv_vector_from(KEY._context, message.blocks[0])
    for _ in range(20):  # adding a ciphertext to itself is the worst case for noise
        vector = vector + vector
    assert vector.decrypt()[1:] == [limit * 2**48, -limit * 2**48]


def test_the_aggregator_cannot_decrypt(tmp_path):
    PUBLIC.save(tmp_path / "public.key")
    aggregator = Key.load(tmp_path / "public.key")
    total = aggregator.add([encrypt([1.0], "a", KEY), encrypt([2.0], "b", KEY)])
    with pytest.raises(ValueError, match="public key cannot decrypt"):
        decrypted(total, aggregator)
    with pytest.raises(ValueError, match="secret_key"):  # TenSEAL's own refusal, beneath ours
        tenseal.bfv_vector_from(aggregator._context, total.blocks[0]).decrypt()
    assert decrypted(total) == [3.0]


def test_equal_values_never_give_equal_ciphertexts():
    assert encrypt([1.0]).blocks != encrypt([1.0]).blocks


def test_values_at_the_limit_are_exact_and_beyond_it_refused():
    limit = LARGEST_SUM // 3
    total = PUBLIC.add(encrypt([limit, -limit], name) for name in "abc")
    assert decrypted(total).tolist() == [3 * limit, -3 * limit]
    for value in (limit + 1, -limit - 1, 1e300):
        with pytest.raises(ValueError, match="overflow"):
            encrypt([0.0, value])


@pytest.mark.parametrize(
    ("values", "cause"),
    [([np.nan], "non-finite"), ([-np.inf], "non-finite"), ([], "non-empty"), ([[1.0]], "vector")],
)
def test_bad_values_are_refused(values, cause):
    with pytest.raises(ValueError, match=cause):
        encrypt(values)


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        (lambda: [encrypt([1.0], "b", OTHER_KEY)], "from b was encrypted with key"),
        (lambda: [encrypt([1.0, 2.0], "b")], "shapes must agree"),
        (lambda: [encrypt([1.0], "b", max_senders=2)], "shapes must agree"),
        (lambda: [encrypt([1.0], "b", subject="another layer")], "same hidden layer"),
        (lambda: [encrypt([1.0], "a")], "a is in the sum already"),
        (lambda: [encrypt([1.0], name) for name in "bcd"], "at most 3"),
        (lambda: [replace(encrypt([1.0], "b"), blocks=())], "cut short"),
        (lambda: [replace(encrypt([1.0], "b"), blocks=(b"",))], "cut short"),
        (lambda: [replace(m := encrypt([1.0], "b"), blocks=(m.blocks[0][:999],))], "cut short"),
    ],
)
def test_messages_that_do_not_belong_together_are_not_added(others, cause):
    with pytest.raises(ValueError, match=cause):
        PUBLIC.add([encrypt([1.0], "a"), *others()])


def test_a_wrong_header_is_caught_on_decryption():
    first = encrypt(np.ones(2 * SLOTS - 2))
    mislabelled = replace(encrypt(np.ones(2 * SLOTS - 2), "b", OTHER_KEY), key_id=KEY.id)
    for message in (
        PUBLIC.add([first, mislabelled]),
        replace(first, blocks=first.blocks[::-1]),
        replace(first, senders=("a", "b")),
    ):
        with pytest.raises(ValueError, match="decrypts to noise"):
            decrypted(message)
    with pytest.raises(ValueError, match="encrypted with key"):
        decrypted(first, OTHER_KEY)


def test_the_wire_format_round_trips_and_carries_a_version():
    message = encrypt([1.0, 2.0])
    header, *blocks = message.to_frames()
    assert EncryptedVector.from_frames([header, *blocks]) == message
    newer = json.dumps(json.loads(header) | {"format": 2}).encode()
    for frames, cause in [([newer], "format 2"), ([header[:-3]], "damaged"), ([], "damaged")]:
        with pytest.raises(ValueError, match=cause):
            EncryptedVector.from_frames(frames)


def test_a_saved_key_is_private_and_a_damaged_one_is_refused(tmp_path):
    path = tmp_path / "secret.key"
    KEY.save(path)
    assert path.stat().st_mode & 0o077 == 0
    assert decrypted(encrypt([4.5]), Key.load(path)) == [4.5]
    for content in (path.read_bytes()[:5000], encryption.KEY_HEADER + b"1\n", b"ssh-rsa AAAA"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a whole ids-core key"):
            Key.load(path)
