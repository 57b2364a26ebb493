"""Whether a detector's false alarms alone would explain its alarms during an attack."""

import math
from typing import NamedTuple

_SIGNIFICANCE = 0.01


class Background(NamedTuple):
    """What a detector did on clean windows."""

    windows: int
    alarms: int
    runs: int
    """Stretches of consecutive alarms."""


def explained_by_chance(hits: int, windows: int, background: Background) -> bool:
    """A detection takes twice the false-alarm rate, and Fisher's exact test at 1%.

    False alarms come in runs, so one mean run's length of windows counts as one trial.
    """
    if not background.alarms:
        return False
    if hits * background.windows < 2 * background.alarms * windows:
        return True
    run = background.alarms / background.runs
    hits, trials = max(1, round(hits / run)), max(1, round(windows / run))
    clean = round(background.windows / run)
    alarms = hits + background.runs
    every_way = _log_choose(trials + clean, alarms)
    tail = sum(
        math.exp(_log_choose(trials, some) + _log_choose(clean, alarms - some) - every_way)
        for some in range(hits, min(trials, alarms) + 1)
    )
    return tail > _SIGNIFICANCE


def _log_choose(whole: int, part: int) -> float:
    return math.lgamma(whole + 1) - math.lgamma(part + 1) - math.lgamma(whole - part + 1)
