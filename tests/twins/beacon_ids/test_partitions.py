import numpy as np
import pytest

from twins.beacon_ids.training.partitions import (
    PartitionSettings,
    balanced,
    deal,
    group_senders,
    hold_out,
    rows_of,
)

CLASS_OF = np.repeat([0, 1, 2], [600, 100, 100])
SENDER = np.random.default_rng(0).permutation(np.repeat(np.arange(800), 10))
Y = CLASS_OF[SENDER]
GROUPS = group_senders(Y, SENDER)


def senders(rows):
    return set(SENDER[rows].tolist())


def counts(rows):
    return np.bincount(Y[rows], minlength=3)


@pytest.mark.parametrize("options", [{}, {"skew": 0.3}, {"senders_per_class": 20, "partitions": 2}])
def test_no_sender_crosses_into_a_test(options):
    training, held_out = hold_out(GROUPS, 0.2, seed=1)
    assert [len(each) for each in held_out] == [120, 20, 20]
    for share in deal(training, PartitionSettings(clients=5, **options), 0.2, seed=1):
        trained, tested = np.split(share.rows, [len(share.rows) - share.tested])
        assert not senders(trained) & senders(tested)
        assert not senders(share.rows) & senders(rows_of(held_out))
        assert share.tested / len(share.rows) == pytest.approx(0.2, abs=0.1)


def test_an_even_deal_uses_each_sender_once_and_undersamples_the_largest_class():
    shares = deal(GROUPS, PartitionSettings(clients=7), 0, seed=0)
    everything = np.concatenate([share.rows for share in shares])
    assert len(set(everything)) == len(everything)
    assert counts(everything).tolist() == [1000, 1000, 1000]
    assert np.ptp([len(share.rows) for share in shares]) <= 10


def test_skew_gives_clients_few_classes_and_loses_nothing():
    shares = deal(GROUPS, PartitionSettings(clients=10, skew=0.05, undersample=False), 0, seed=0)
    assert sorted(np.concatenate([share.rows for share in shares])) == list(range(len(Y)))
    largest = [counts(each.rows).max() / len(each.rows) for each in shares if len(each.rows)]
    assert np.mean(largest) > 0.85


def test_clients_share_the_papers_partitions():
    settings = PartitionSettings(clients=4, partitions=2, senders_per_class=30)
    first, second, third, _ = deal(GROUPS, settings, 0.2, seed=0)
    assert counts(first.rows).tolist() == [300, 300, 300]
    assert senders(first.rows) == senders(third.rows) != senders(second.rows)


def test_a_sender_that_misbehaves_only_at_times_is_of_its_attacks_class():
    groups = group_senders(np.array([0, 2, 0, 0]), np.array([7, 7, 7, 9]))
    assert [len(each) for each in groups] == [1, 0, 1]


def test_a_balanced_test_has_equal_classes():
    assert counts(balanced(rows_of(GROUPS), Y, 0)).tolist() == [1000, 1000, 1000]
