"""The spent privacy in words, so that a client's ε is never shown without the fleet's."""

import math
from collections.abc import Mapping
from typing import Any

_UNITS = {"message": "one message at one client", "vehicle": "all that one client holds"}


def describe_privacy(spent: Mapping[str, Any]) -> str:
    """`spent` is a summary's `learning.privacy`. Older ones have no fleet-wide figure."""
    words = f"{epsilon_text(spent['epsilon'])} for {_UNITS[spent['unit']]}"
    if "fleet_epsilon" in spent:
        holders = f"{spent['most_holders']:,} client{'s' * (spent['most_holders'] != 1)}"
        fleet = f"{epsilon_text(spent['fleet_epsilon'])} fleet-wide for the worst placed message"
        words = f"{fleet} (up to {holders} trained on one); {words}"
    return f"{words}; δ = {spent['delta']:g}"


def epsilon_text(epsilon: float | None) -> str:
    """Rounded up, so that it never promises more than was earned."""
    return (
        "no guarantee" if epsilon is None else f"ε = {math.ceil(round(epsilon * 100, 6)) / 100:g}"
    )
