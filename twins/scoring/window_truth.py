"""What really happened in each window."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import kernel
from sim.can.frames import Label
from sim.can.outages import Outages

NEVER = -(2**62)
_NORMAL, _UNLABELLED = int(Label.NORMAL), int(Label.UNLABELLED)


class FrameTruth(NamedTuple):
    time_ns: NDArray[np.int64]
    label: NDArray[np.uint8]
    campaign: NDArray[np.int16] = np.zeros(0, np.int16)
    """Empty for a log, which does not say whose each frame is."""


class Truth(NamedTuple):
    frames: FrameTruth
    outages: Outages
    stream: NDArray[np.int64]
    first: NDArray[np.int64]
    last: NDArray[np.int64]
    first_ns: NDArray[np.int64]
    last_ns: NDArray[np.int64]
    label: NDArray[np.uint8]
    """That of its last injected frame, else of an outage that it overlaps. Failing both it is
    normal, unless one of its frames is unlabelled."""
    attacked_ns: NDArray[np.int64]
    """The last moment in it that was under attack, or `NEVER`."""


def window_truth(
    frames: FrameTruth,
    stream: NDArray[np.int64],
    first: NDArray[np.int64],
    last: NDArray[np.int64],
    outages: Outages,
) -> Truth:
    """Windows run from frame `first` to frame `last`, and come by stream and then by `last`.

    The outages' `vehicle` is a stream.
    """
    label, attacked_ns = np.empty(len(first), np.uint8), np.empty(len(first), np.int64)
    times = frames.time_ns[first], frames.time_ns[last]
    truth = Truth(frames, outages, stream, first, last, *times, label, attacked_ns)
    _label(frames.time_ns, frames.label, first, last, label, attacked_ns)
    if len(outages):
        rows = (
            np.searchsorted(stream, outages.vehicle),
            np.searchsorted(stream, outages.vehicle + 1),
        )
        spans = outages.start_ns, outages.end_ns, outages.label
        _overlap(*rows, *spans, truth.first_ns, truth.last_ns, label, attacked_ns)
    return truth


@kernel
def _label(
    time_ns: NDArray[np.int64],
    labels: NDArray[np.uint8],
    first: NDArray[np.int64],
    last: NDArray[np.int64],
    label: NDArray[np.uint8],
    attacked_ns: NDArray[np.int64],
) -> None:
    read, injected, unlabelled = 0, -1, -1
    for window in range(len(first)):
        for frame in range(read, last[window] + 1):
            if labels[frame] == _UNLABELLED:
                unlabelled = frame
            elif labels[frame] != _NORMAL:
                injected = frame
        read = last[window] + 1
        if injected >= first[window]:
            label[window], attacked_ns[window] = labels[injected], time_ns[injected]
        else:
            label[window] = _UNLABELLED if unlabelled >= first[window] else _NORMAL
            attacked_ns[window] = NEVER


@kernel
def _overlap(
    first_row: NDArray[np.intp],
    end_row: NDArray[np.intp],
    start_ns: NDArray[np.int64],
    end_ns: NDArray[np.int64],
    kind: NDArray[np.int64],
    first_ns: NDArray[np.int64],
    last_ns: NDArray[np.int64],
    label: NDArray[np.uint8],
    attacked_ns: NDArray[np.int64],
) -> None:
    for outage in range(len(start_ns)):
        for window in range(first_row[outage], end_row[outage]):
            if start_ns[outage] <= last_ns[window] and first_ns[window] < end_ns[outage]:
                if attacked_ns[window] == NEVER:
                    label[window] = kind[outage]
                until = min(end_ns[outage], last_ns[window])
                attacked_ns[window] = max(attacked_ns[window], until)
