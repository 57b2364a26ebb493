"""The privacy budget of each twin, kept with Opacus's Rényi accountant.

Opacus accounts for adding or removing one sample. Changing a message replaces each window that
holds it, which is 2 × overlap such changes, and group privacy bridges the two. Nothing is claimed
from the choice of clients: on the road, who takes part is neither random nor secret.

A message is spent by every twin that trains on it, so its fleet-wide ε is kept beside the twins'.
"""

import math
import warnings
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from opacus.accountants.analysis import rdp
from scipy.optimize import brentq

from foundation.errors import SettingError
from twins.learning.batches import batches_an_epoch
from twins.learning.exposure import Exposure, Keys
from twins.learning.settings import TrainingSettings
from twins.learning.task import Samples

Divergences = NDArray[np.float64]
"""Rényi divergences at _ORDERS. They add up over releases."""

_ORDERS = [1.25, 1.5, *sorted({round(2 * 1.2**power) for power in range(35)})]
_HEARD_BY = (2, 5, 10)
_SMALLEST_EPSILON, _LARGEST_EPSILON = 1e-3, 500.0
_ANY_MESSAGE = np.zeros(1, np.int64)


class Budget:
    """A round that a twin misses costs it nothing."""

    def __init__(self, settings: TrainingSettings, overlap: int, releases: int) -> None:
        """A message lies in up to `overlap` windows, and a twin makes up to `releases` updates."""
        assert settings.privacy is not None
        self._settings, self._privacy = settings, settings.privacy
        self._by_message = self._privacy.unit == "message"
        self._group = 2 * overlap if self._by_message else 1
        self._spent: dict[int, Divergences] = {}
        self._pending: dict[int, tuple[Divergences, Keys]] = {}
        self._trained_on: dict[int, Keys] = {}
        self._holders, self._exposure = Exposure(), Exposure()
        # A message's exposure is its divergence at one order. This bounds the other orders by it.
        self._profile: Divergences = np.zeros(len(_ORDERS))
        self._noises: set[float] = set()
        self._calibrated, self._cost = cache(self._calibrate), cache(self._cost_of)

        # The strongest plain Gaussian mechanism within the budget shows at which order to spend it.
        gaussian, budget = np.array(_ORDERS) / 2, self._privacy.epsilon
        if self._excess(budget, 0 * gaussian)[0] >= 0:
            raise SettingError("is smaller than the accountant can certify", "privacy", "epsilon")
        strength = brentq(lambda each: self._excess(budget, each * gaussian)[0], 0, 1e3, xtol=1e-14)
        self._order = self._excess(budget, strength * gaussian)[1]
        self._allowance = strength * self._order / 2 / releases * (1 - 1e-5)
        if not self._by_message:
            self.refuse_if_unaffordable(1)

    def refuse_if_unaffordable(self, samples: int) -> None:
        """Unless a twin with this many samples, or with one batch of them, can pay for a round."""
        if not any(self.allows(-1, count) for count in (samples, 1)):
            cause = "is so small that one round would cost more than the budget"
            raise SettingError(f"{cause}; raise it, or leave it out", "privacy", "noise_multiplier")

    def noise(self, samples: int = 1) -> float:
        """The noise multiplier of a twin with this many samples."""
        return self._privacy.noise_multiplier or self._calibrated(self._batches(samples))

    def allows(self, twin: int, samples: int) -> bool:
        total = self._spent.get(twin, 0) + self._cost(self._batches(samples), self.noise(samples))
        return self._excess(self._privacy.epsilon, total)[0] <= 0

    def reserve(self, twin: int, samples: Samples) -> None:
        """The twin starts to train. It pays only if its update leaves it."""
        count = len(samples.training)
        keys = _ANY_MESSAGE if samples.messages is None else np.unique(samples.messages[:count])
        self._pending[twin] = self._cost(self._batches(count), self.noise(count)), keys
        self._noises.add(self.noise(count))

    def charge(self, twins: Iterable[int]) -> None:
        """Under per-vehicle privacy, updates that are charged together go into one sum."""
        sharers, level = Exposure(), 0.0
        for twin in twins:
            cost, keys = self._pending.pop(twin)
            self._spent[twin] = self._spent.get(twin, 0) + cost
            # A twin drops its oldest samples first, so those of its last update are all to compare.
            before, self._trained_on[twin] = self._trained_on.get(twin, keys[:0]), keys
            self._holders.add(np.setdiff1d(keys, before, assume_unique=True), 1)
            level = float(cost[_ORDERS.index(self._order)])
            self._profile = np.maximum(self._profile, cost / level)
            if self._by_message:
                self._exposure.add(keys, level)
            else:
                sharers.add(keys, 1)
        # A message can reverse each sharer's clipped update, and one noise covers them all.
        keys, counts = sharers.totals()
        self._exposure.add(keys, level * (2 * counts) ** 2)

    def epsilon(self, heard_by: int = 1) -> float | None:
        """Spent by the worst placed unit, if this many twins hold it. None promises nothing."""
        return self._epsilon_of(self._worst_twins(heard_by)) if self._spent else 0.0

    def fleet_epsilon(self) -> float | None:
        """Spent by the worst placed message, over every update that was trained on it."""
        if not (worst := self._exposure.worst()):
            return 0.0
        total = worst * self._profile
        if self._by_message:
            total = np.minimum(total, self._worst_twins(round(self._holders.worst())))
        return self._epsilon_of(total)

    def summary(self) -> dict[str, Any]:
        spent: dict[str, Any] = {
            "unit": self._privacy.unit,
            "epsilon": self.epsilon(),
            "fleet_epsilon": self.fleet_epsilon(),
            "most_holders": round(self._holders.worst()),
            "delta": self._privacy.delta,
            "noise_multiplier": min(self._noises, default=None),
        }
        if self._by_message:
            counts = sorted({*_HEARD_BY, max(len(self._spent), 1)})
            spent["epsilon_if_heard_by"] = {str(count): self.epsilon(count) for count in counts}
        return spent

    def _worst_twins(self, count: int) -> Divergences:
        total: Divergences = np.sort(list(self._spent.values()), axis=0)[-count:].sum(axis=0)
        return total

    def _epsilon_of(self, total: Divergences) -> float | None:
        if self._excess(_LARGEST_EPSILON, total)[0] > 0:
            return None
        if self._excess(_SMALLEST_EPSILON, total)[0] <= 0:
            return _SMALLEST_EPSILON
        found = brentq(
            lambda each: self._excess(each, total)[0], _SMALLEST_EPSILON, _LARGEST_EPSILON
        )
        return math.ceil(float(found) * 1e4) / 1e4

    def _batches(self, samples: int) -> int:
        return batches_an_epoch(samples, self._settings.batch_size) if self._by_message else 1

    def _cost_of(self, batches: int, noise: float, orders: Any = _ORDERS) -> Divergences:
        steps = batches * self._settings.local_epochs if self._by_message else 1
        cost = rdp.compute_rdp(q=1 / batches, noise_multiplier=noise, steps=steps, orders=orders)
        return np.asarray(cost, np.float64)

    def _calibrate(self, batches: int) -> float:
        """The least noise at which an update costs its equal part of the budget."""

        def overspent(log_noise: float) -> float:
            cost = self._cost_of(batches, math.exp(log_noise), [self._order])
            return float(cost[0] / self._allowance - 1)

        return math.exp(brentq(overspent, math.log(0.05), math.log(1e8), xtol=1e-7))

    def _excess(self, epsilon: float, spent: Divergences) -> tuple[float, float]:
        """How far `spent` is above what (ε, δ) for the unit allows, and the order that shows it.

        (ε, δ) for one change gives (gε, δ (e^gε − 1) / (e^ε − 1)) for g of them.
        """
        each = epsilon / self._group
        delta = self._privacy.delta * math.expm1(each) / math.expm1(epsilon)
        with warnings.catch_warnings(action="ignore"):  # that the best order is the first or last
            found, order = rdp.get_privacy_spent(orders=_ORDERS, rdp=spent.tolist(), delta=delta)
        return float(found - each), float(order)
