"""The record of what responses had their vehicles do."""

from collections.abc import Sequence

import numpy as np

from sim.recorder import Recorder
from twins.responses.actions import Action, Report


class ActionLog:
    """Reports have a table of their own. A run with no other action has no `actions` table."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def record(self, now_ns: int, actions: Sequence[Action]) -> None:
        if taken := [action for action in actions if not isinstance(action, Report)]:
            types = {"vehicle": np.int32, "pseudonym": np.int64, "until_ns": np.int64}
            self._recorder.table("actions", time_ns=np.int64, action=str, **types).append(
                time_ns=now_ns,
                action=[type(action).__name__.lower() for action in taken],
                **{name: [getattr(action, name, None) for action in taken] for name in types},
            )
