"""The two ways in which logs divide a line: words between spaces, and cells of a table."""

from collections.abc import Callable

import numpy as np

from sim.can.logs.fields import MARGIN, Integers, Rows, TextBlock

Splitter = Callable[[bytes, int], Rows]
"""Takes whole lines and the number of the first. Lines with nothing in them give no row."""

_NEWLINE, _SPACE, _QUOTE = b'\n "'


def split_words(lines: bytes, first_line: int) -> Rows:
    raw = _with_margins(lines)
    text = np.frombuffer(raw, np.uint8)
    inside = (text > _SPACE) | (text == 0)
    edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
    block = TextBlock(raw, edges[::2].copy(), edges[1::2].copy())
    after_last = np.searchsorted(block.start, np.flatnonzero(text == _NEWLINE))
    count = np.diff(after_last, prepend=0)
    return _rows(block, after_last - count, count, first_line)


def split_cells(separator: str) -> Splitter:
    """Cells lose their quotes and outer spaces, and rows their trailing empty cells."""

    def split(lines: bytes, first_line: int) -> Rows:
        raw = _with_margins(lines)
        text = np.frombuffer(raw, np.uint8)
        ends = text == ord(separator)
        if _QUOTE in lines:
            ends &= ~np.logical_xor.accumulate(text == _QUOTE)
        ends |= text == _NEWLINE
        end = np.flatnonzero(ends)
        start = np.concatenate(([MARGIN - 1], end[:-1]))
        start += 1
        last = np.flatnonzero(text.take(end) == _NEWLINE)
        first = np.concatenate(([0], last[:-1] + 1))
        if _QUOTE in lines or _SPACE in lines:
            filled = (text != _SPACE) & (text != _QUOTE)
            _skip(start, end, 1, lambda cells: ~filled[start[cells]])
            _skip(end, start, -1, lambda cells: ~filled[end[cells] - 1])
        after_last = last + 1
        _skip(after_last, first, -1, lambda rows: _empty(start, end, after_last[rows] - 1))
        return _rows(TextBlock(raw, start, end), first, after_last - first, first_line)

    return split


def _empty(start: Integers, end: Integers, cells: Integers) -> np.ndarray:
    return np.asarray(start[cells] == end[cells])


def _skip(
    edge: Integers, limit: Integers, step: int, unwanted: Callable[[Integers], np.ndarray]
) -> None:
    """Move each edge towards its limit for as long as what it meets is `unwanted`."""
    moving = np.flatnonzero(edge != limit)
    while len(moving := moving[unwanted(moving)]):
        edge[moving] += step
        moving = moving[edge[moving] != limit[moving]]


def _with_margins(lines: bytes) -> bytes:
    return b"".join((b" " * MARGIN, lines, b" " * MARGIN))


def _rows(block: TextBlock, first: Integers, count: Integers, first_line: int) -> Rows:
    return Rows(block, first, count, first_line + np.arange(len(first)))[count > 0]
