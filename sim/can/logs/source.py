"""A log being read: its rows, its damage, and what in it was passed over."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from foundation.errors import InputError
from foundation.streams import DataFile, map_ahead
from sim.can.logs.fields import DamagedRows, Rows
from sim.can.logs.splitting import Splitter

Parsed = TypeVar("Parsed")
OnDamage = Callable[[InputError], None]

# A block and the arrays made from it stay in the processor's cache.
_BLOCK_BYTES = 1 << 20
# A precise time, candump's `ID#`, cells of an ID and a length, or an opening Unix time.
_PART_OF_A_FRAME = re.compile(
    r"\d[.,]\d{5}|[\da-f]{3}#|[,;\t|][\da-f]{3,8}[,;\t|]\d\b|^\W*\d{9}", re.I
)
_OTHER_TIME_UNIT = re.compile(
    r"time[a-z]*[\W_]{1,3}(?:(?:are|is|in|unit)[\W_]{1,3})*"
    r"(?:[mnuµμ]s(?:ec)?|(?:milli|micro|nano)s[a-z]*)(?![a-z])",
    re.I,
)


class LogFile(DataFile):
    def __init__(self, path: Path, on_damage: OnDamage | None = None) -> None:
        """Damaged rows are raised, unless `on_damage` takes them; then they are left out."""
        super().__init__(path)
        self.passed_over: Counter[str] = Counter()
        """How many of each kind of thing that is no frame the file held."""
        self._on_damage = on_damage

    def skip_titles(self, row: re.Pattern[str]) -> int:
        """How many opening lines hold nothing like a `row`. A damaged frame is no title."""
        lines = self.head_lines
        framed = (row.match(line) or _PART_OF_A_FRAME.search(line) for line in lines)
        count = next((number for number, found in enumerate(framed) if found), 0)
        self.refuse_other_time_unit(count)
        self.passed_over["lines above the first frame"] += sum(
            bool(re.search(r"\w", line)) for line in lines[:count]
        )
        return count

    def refuse_other_time_unit(self, above: int) -> None:
        """For layouts whose times are seconds. The first `above` lines must not say otherwise."""
        for number, line in enumerate(self.head_lines[:above], 1):
            if unit := _OTHER_TIME_UNIT.search(line):
                cause = f"says {unit[0]!r}, but times are read as seconds; convert them to seconds"
                raise InputError(f"{cause}, and change this line to match", self.path, number)

    def parse(
        self,
        split: Splitter,
        parse_rows: Callable[[Rows], Parsed],
        skip: int = 0,
        stateless: bool = False,
    ) -> Iterator[Parsed]:
        """Parse block by block, leaving out the first `skip` lines.

        `parse_rows` is called again without the rows that it finds damaged, so it must change
        no state before its last check. If it is `stateless`, blocks are parsed side by side.
        """

        def parse_sound(rows: Rows) -> tuple[list[Parsed], list[InputError]]:
            errors: list[InputError] = []
            while len(rows):
                try:
                    return [parse_rows(rows)], errors
                except DamagedRows as damage:
                    lines = damage.lines.tolist()[: None if self._on_damage else 1]
                    errors += [
                        InputError(damage.cause(i), self.path, line) for i, line in enumerate(lines)
                    ]
                    rows = rows[~np.isin(rows.line, damage.lines)]
            return [], errors

        blocks = self.blocks(_BLOCK_BYTES, skip)
        if stateless:
            results = map_ahead(lambda block: parse_sound(split(*block)), blocks)
        else:
            results = map(parse_sound, map_ahead(lambda block: split(*block), blocks))
        for parsed, errors in results:
            for error in sorted(errors, key=lambda error: error.line or 0):
                if self._on_damage is None:
                    raise error
                self._on_damage(error)
            yield from parsed
