"""Whether a detector's false alarms alone would explain its alarms during an attack."""

import math
from typing import NamedTuple

_SIGNIFICANCE = 0.01
_FEWEST_CALM = 20


class Background(NamedTuple):
    """What a detector did on clean windows."""

    windows: int
    alarms: int
    runs: int
    """Stretches of consecutive alarms."""


def is_chance(
    hits: int, windows: int, waited: int | None, clean: Background, calm: Background
) -> bool:
    """Whether neither all clean windows, nor those far from any attack, rule chance out.

    Some detectors go on alarming after an attack that they did catch, so the `calm` windows are
    asked too. Others alarm only once, so a prompt alarm is also weighed by itself, among the
    windows that were `waited` for it.
    """
    for background in (clean, calm) if calm.windows >= _FEWEST_CALM else (clean,):
        # A short run has too few clean windows for the test.
        if not background.alarms and 2 * hits >= windows:
            return False
        if not explained_by_chance(hits, windows, background):
            return False
        if waited and not explained_by_chance(1, waited, background):
            return False
    return True


def explained_by_chance(hits: int, windows: int, background: Background) -> bool:
    """A detection takes twice the false-alarm rate, and Fisher's exact test at 1%.

    False alarms come in runs, so one mean run's length of windows counts as one trial.
    """
    if hits * background.windows < 2 * background.alarms * windows:
        return True
    run = background.alarms / background.runs if background.runs else 1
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
