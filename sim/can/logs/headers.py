"""What a table says of itself, held against the layout that it is about to be read in."""

import csv
import re
from collections.abc import Sequence
from itertools import pairwise

from foundation.errors import InputError
from foundation.streams import plain_name
from sim.can.logs.source import LogFile

Layout = Sequence[tuple[str, re.Pattern[str]]]
"""What each column holds, and the plain names that say so. The last stands for all after it."""

_UNIX_SECONDS = range(10**9, 2 * 10**9)


def refuse_other_header(log_file: LogFile, above: int, separator: str, layout: Layout) -> None:
    """For a layout with no header of its own. One among the first `above` lines must agree."""
    for line, cells in enumerate(cells_of(log_file.head_lines[:above], separator), 1):
        filled = [cell for cell in cells if cell]
        if len(filled) < 3 or (len(filled) == 3 and " " in "".join(filled)):
            continue  # A title.
        for place, cell in enumerate(cells):
            meaning, names = layout[min(place, len(layout) - 1)]
            # pandas numbers the columns of a file that had no names.
            if cell not in ("", str(place)) and not names.fullmatch(plain_name(cell)):
                wanted = ", ".join(meaning for meaning, _ in layout)
                raise InputError(
                    f"the header names column {place + 1} {cell!r}, which would be read as "
                    f"{meaning}; rewrite the table as: {wanted}. If it already holds just "
                    "that, delete the header",
                    log_file.path,
                    line,
                )
        rest = cells[len(layout) - 1 :]
        numbers = [int(number[0]) for cell in rest if (number := re.search(r"\d{1,3}", cell))]
        if numbers != sorted(numbers):
            cause = "the header lists the bytes out of order; put the first byte first"
            raise InputError(cause, log_file.path, line)


def refuse_whole_times(log_file: LogFile, above: int, separator: str, column: int) -> None:
    """Loggers count ticks in whole numbers. Seconds have decimals, unless Unix times lost them."""
    rows = enumerate(cells_of(log_file.head_lines[above:], separator), above + 1)
    times = [(line, cells[column]) for line, cells in rows if any(cells[column : column + 1])]
    whole = {int(time) for _, time in times if re.fullmatch(r"[0-9]{1,20}", time)}
    decimals = any(re.search(r"\d[.,]\d", time) for _, time in times)
    if len(whole) < 2 or decimals:
        return
    # A bus carries many frames in each second, which ticks of a like size would skip.
    steps = [later - earlier for earlier, later in pairwise(sorted(whole))]
    if max(whole) not in _UNIX_SECONDS or (min(steps) > 1 and len(whole) > len(times) / 2):
        raise InputError(
            f"the times are whole numbers, such as {max(whole)}, and their unit is not known; "
            "write them in seconds, with a decimal point",
            log_file.path,
            times[0][0],
        )


def cells_of(lines: Sequence[str], separator: str) -> list[list[str]]:
    """A row for each line, whatever quotes it leaves open."""
    rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines)
    return [[cell.strip() for cell in row] for row in rows]
