"""A study's result: tables and figures, as a page and as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Section:
    title: str
    note: str = ""
    """Says which data and scale the figures came from."""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    figure: Any = None
    """A plotly figure; the page gives it the product's look."""


@dataclass(frozen=True)
class Findings:
    title: str
    sections: Sequence[Section]
    figures: dict[str, Any] = field(default_factory=dict)
    """What `--json` prints."""
