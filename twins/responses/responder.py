"""Runs one response for the vehicles that have it, and checks what a plug-in's asks of them."""

from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np

from foundation.plugins import during
from foundation.units import TIME
from twins.detection.alarms import Alarms
from twins.responses.actions import Action, Report
from twins.responses.table import RESPONSES, ResponseSettings

_LARGEST = 2**62


class Responder:
    def __init__(self, settings: ResponseSettings, vehicles: Sequence[int], fleet: int) -> None:
        self._built_in = settings.kind in RESPONSES.built_in
        self._own = np.isin(np.arange(fleet), vehicles)
        self._whole_fleet = bool(self._own.all())
        self._tick_start_ns = 0
        kind, self._plugin = RESPONSES[settings.kind], RESPONSES.plugin(settings.kind)
        with self._plugin.blamed("when it was made"):
            self._response = kind(settings)

    def respond(self, alarms: Alarms) -> list[Action]:
        if self._built_in:
            return list(
                self._response.respond(alarms if self._whole_fleet else alarms.of(self._own))
            )
        with during(f"at {TIME.format(alarms.now_ns)}"):
            with self._plugin.blamed("to respond"):
                given = self._response.respond(alarms.of(self._own)) or ()
                asked = [given] if isinstance(given, Action) else list(given)
            actions = [self._checked(action, alarms.now_ns) for action in asked]
        self._tick_start_ns = alarms.now_ns
        return actions

    def _checked(self, action: object, now_ns: int) -> Action:
        if not isinstance(action, Action):
            raise self._plugin.fault(f"gave a {type(action).__name__}, which is no action")
        with self._plugin.blamed(f"to give whole numbers in {action}"):
            values: list[Any] = [
                str(value) if name == "verdict" else index(value)
                for name, value in action._asdict().items()
            ]
        action = type(action)(*values)
        if not all(0 <= value < _LARGEST for value in values if isinstance(value, int)):
            raise self._plugin.fault(f"gave {action}, in which a number is out of range")
        if action.vehicle >= len(self._own) or not self._own[action.vehicle]:
            raise self._plugin.fault(f"gave {action}, but that vehicle does not have this response")
        if isinstance(action, Report):
            # A report is made in this tick, however old its evidence is.
            return action._replace(time_ns=min(max(action.time_ns, self._tick_start_ns), now_ns))
        return action
