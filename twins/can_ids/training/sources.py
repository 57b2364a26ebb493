"""What training asks of its data, whether that is simulated or recorded."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from foundation.errors import InputError
from twins.can_ids.encoding import Encoding
from twins.can_ids.model import NORMAL, UNKNOWN
from twins.can_ids.training.splits import Splits

MOST_CLASSES = 64


class DataSource(Protocol):
    @property
    def classes(self) -> tuple[str, ...]:
        """`normal`, then the attacks that it holds."""

    @property
    def origin(self) -> dict[str, Any]:
        """What a model's recipe says of its data."""

    def encoding(self) -> Encoding:
        """Learned from normal traffic that is not held out."""

    def splits(self, encoding: Encoding, classes: Sequence[str]) -> Splits:
        """Windows labelled by their places in `classes`."""


def class_names(attacks: Iterable[str]) -> tuple[str, ...]:
    """`normal`, then each name once."""
    names = tuple(dict.fromkeys([NORMAL, *attacks]))
    if UNKNOWN in names:
        raise InputError(f"a class cannot be called {UNKNOWN!r}, which is a verdict of its own")
    if len(names) > MOST_CLASSES:
        raise InputError(f"there are more than the limit of {MOST_CLASSES} classes")
    return names
