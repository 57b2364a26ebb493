"""Deals a table's windows to clients and tests. A sender is never split between them."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from foundation.errors import SettingError
from foundation.randomness import stream
from foundation.settings import Settings
from twins.learning.task import BLANK

Rows = NDArray[np.int64]
Groups = list[list[Rows]]
"""For each class, each of its senders' rows."""


class PartitionSettings(Settings):
    """How senders are dealt when training is from a table of messages."""

    clients: Annotated[int, Field(ge=1, le=100_000)] = 40
    """How many clients the senders are dealt to."""
    held_out: Annotated[float, Field(gt=0, le=0.9)] = 0.2
    """The part of each class's senders that is kept for the server's test."""
    undersample: bool = True
    """Drop senders of the largest class until it is no larger than the second largest."""
    skew: Annotated[float, Field(ge=0.001, le=1000)] | None = None
    """Non-IID: deal each class in shares drawn from a Dirichlet of this concentration.
    At 0.1 a client holds few classes. Left out, senders are dealt evenly."""
    senders_per_class: Annotated[int, Field(ge=1)] | None = None
    """Each partition draws this many senders of each class, so partitions overlap, as in the
    paper. Left out, every sender goes to one partition."""
    senders_per_client: Annotated[int, Field(ge=1)] | None = None
    """Each partition draws this many senders whatever their class, so partitions overlap."""
    partitions: Annotated[int, Field(ge=1)] | None = None
    """Fewer partitions than clients makes clients share one, as in the paper."""

    @model_validator(mode="after")
    def _refuse_conflicting_deals(self) -> Self:
        if self.skew is not None and self.senders_per_class is not None:
            raise SettingError("senders_per_class fixes the classes' shares; drop one", "skew")
        if self.senders_per_client and (self.skew or self.senders_per_class):
            cause = "takes no notice of classes, unlike skew and senders_per_class; drop one"
            raise SettingError(cause, "senders_per_client")
        if self.partitions is not None and self.partitions > self.clients:
            raise SettingError(f"more than the {self.clients} clients", "partitions")
        return self


@dataclass(frozen=True)
class Share:
    """A client's rows. The last `tested` are its local test, from senders of their own."""

    rows: Rows
    tested: int


def group_senders(y: NDArray[np.int64], sender: NDArray[np.int64]) -> Groups:
    """A sender belongs to the highest class among its windows: normal only if all are."""
    order = np.argsort(sender, kind="stable")
    groups: Groups = [[] for _ in range(y.max() + 1)]
    for rows in np.split(order, np.flatnonzero(np.diff(sender[order])) + 1):
        groups[y[rows].max()].append(rows)
    return groups


def hold_out(groups: Groups, share: float, seed: int) -> tuple[Groups, Groups]:
    """The senders to train on, and `share` of each class: at least one, but never all."""
    return _split(groups, share, stream(seed, "held-out senders"), fewest=1)


def deal(groups: Groups, settings: PartitionSettings, local_test: float, seed: int) -> list[Share]:
    random = stream(seed, "partitions")
    drawn = settings.senders_per_class or settings.senders_per_client
    groups = [_shuffled(senders, random) for senders in groups]
    if settings.undersample:
        groups = _undersample(groups)
    if settings.senders_per_client:
        groups = [[rows for senders in groups for rows in senders]]
    count = settings.partitions or settings.clients
    partitions: list[Groups] = [[] for _ in range(count)]
    dealt = 0
    for senders in groups:
        if drawn:
            hands = [_shuffled(senders, random)[:drawn] for _ in partitions]
        elif settings.skew is not None:
            shares = random.dirichlet(np.full(count, settings.skew))
            ends = random.multinomial(len(senders), shares).cumsum()
            hands = [senders[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        else:
            hands = [senders[(place - dealt) % count :: count] for place in range(count)]
            dealt += len(senders)
        for partition, hand in zip(partitions, hands, strict=True):
            partition.append(hand)
    dealt_shares = []
    for client in range(settings.clients):
        training, test = map(rows_of, _split(partitions[client % count], local_test, random))
        dealt_shares.append(Share(np.concatenate([training, test]), len(test)))
    return dealt_shares


def rows_of(groups: Groups) -> Rows:
    return np.concatenate([np.empty(0, np.int64), *(rows for each in groups for rows in each)])


def balanced(rows: Rows, y: NDArray[np.int64], seed: int) -> Rows:
    """As many of `rows` for each class as the rarest has."""
    rows = stream(seed, "balanced test").permutation(rows[y[rows] != BLANK])
    by_class = [rows[y[rows] == label] for label in np.unique(y[rows])]
    return np.sort(np.concatenate([each[: min(map(len, by_class))] for each in by_class]))


def _split(
    groups: Groups, share: float, random: np.random.Generator, fewest: int = 0
) -> tuple[Groups, Groups]:
    kept, taken = [], []
    for senders in groups:
        # Rounding at random keeps the share right on average where a class has few senders.
        wanted = max(fewest, int(share * len(senders) + random.random()))
        count = min(wanted, max(len(senders) - 1, 0))
        senders = _shuffled(senders, random)
        kept.append(senders[count:])
        taken.append(senders[:count])
    return kept, taken


def _undersample(groups: Groups) -> Groups:
    sizes = sorted(size for senders in groups if (size := sum(map(len, senders))))
    if len(sizes) < 2:
        return groups
    return [
        senders[: np.searchsorted(np.cumsum([len(rows) for rows in senders]), sizes[-2]) + 1]
        for senders in groups
    ]


def _shuffled(senders: list[Rows], random: np.random.Generator) -> list[Rows]:
    return [senders[index] for index in random.permutation(len(senders))]
