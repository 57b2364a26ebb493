"""Which attack an alarm belongs to.

An alarm counts for an attack only if its window holds that attack's frames or outage. Of several,
it counts for the one that the verdict names, or else for the one that began last. An attack that
was there in the last 100 ms competes too, so that its aftermath is credited to no other.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import inlined, kernel
from foundation.units import MILLISECOND, SECOND
from sim.can.frames import NO_CAMPAIGN, Label
from twins.scoring.window_truth import NEVER, Truth

GRACE_NS = 100 * MILLISECOND
NO_ATTACK = -1

ATTACK = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("stream", "start_ns", "end_ns", "label", "index"),
            *("windows", "seen_ns", "alarming", "waited", "filled_ns", "started_ns", "alarm_ns"),
        )
    ]
)
"""`windows` hold it; the last of them did until `seen_ns`, and was `alarming` or not. The last
four are about its first alarm: the windows up to it, that window's end,
its inference's start, and that one's end."""

_LONGEST_QUEUED_NS = 10 * SECOND  # How long after its end an attack's frames are looked for.
_INJECTED = int(Label.INJECTED)
_BUS_OFF, _SUSPENSION = int(Label.BUS_OFF), int(Label.SUSPENSION)
_LOOKS_LIKE = np.full(256, -1)
"""For each label, the other that leaves the same marks. A detector may have one word for both."""
for _one, _other in (
    (Label.SUSPENSION, Label.BUS_OFF),
    (Label.SPOOF, Label.REPLAY),
    (Label.MASQUERADE, Label.DRIFT),
    (Label.DOS, Label.FUZZY),
):
    _LOOKS_LIKE[_one], _LOOKS_LIKE[_other] = _other, _one


class Blame(NamedTuple):
    attack: NDArray[np.int64]
    """For each window, the place of the attack that explains its alarm, or `NO_ATTACK`."""
    held: NDArray[np.bool_]
    """Whether the window holds that attack. If not, the alarm is its aftermath."""


def attack_spans(rows: Sequence[tuple[int, int, int, int, int]]) -> NDArray[Any]:
    """Attacks not yet seen by a detector, from (stream, start_ns, end_ns, label, index)."""
    return np.array([(*row, 0, NEVER, 0, 0, NEVER, NEVER, NEVER) for row in rows], ATTACK)


def blame(attacks: NDArray[Any], truth: Truth, named: NDArray[np.uint8]) -> Blame:
    """Also counts each attack's windows. `named` is the label that each window's verdict names,
    which is `INJECTED` for an alarm of no known kind. The attacks are sorted by stream and start.
    """
    count = len(truth.stream)
    found = Blame(np.full(count, NO_ATTACK), np.zeros(count, np.bool_))
    if count and len(attacks):
        outages = truth.outages
        order = np.argsort(outages.vehicle, kind="stable")
        spans = np.column_stack(list(vars(outages).values()))[order]
        windows = truth.stream, truth.first, truth.last, truth.first_ns, truth.last_ns
        _blame(attacks, *windows, truth.attacked_ns, *truth.frames, spans, named, *found)
    return found


@inlined
def _is_of(attack: Any, time_ns: int, label: int, campaign: int) -> bool:
    """Whether a frame or an outage is the attack's. A log says only what kind it is, and when."""
    if campaign != NO_CAMPAIGN:
        return bool(campaign == attack["index"])
    vague = label == _INJECTED and attack["label"] != _BUS_OFF and attack["label"] != _SUSPENSION
    in_time = attack["start_ns"] <= time_ns <= attack["end_ns"] + GRACE_NS
    return bool(in_time and (vague or label == attack["label"]))


@inlined
def _rank(attack: Any, named: int, holds: bool, ended: bool) -> int:
    """An attack's claim to a window's alarm. Of equal claims, the later attack's wins."""
    if not (holds or attack["alarming"]):
        return 0
    if named == attack["label"]:
        return 5 + (holds or ended)
    if _LOOKS_LIKE[named] == attack["label"]:
        return 3 + (holds or ended)
    if holds or not ended:
        return int(holds)
    # A bus that catches up after an attack looks like other kinds of attack.
    return 1 if named == _INJECTED else 2


@kernel
def _blame(
    attacks: NDArray[Any],
    stream: NDArray[np.int64],
    first: NDArray[np.int64],
    last: NDArray[np.int64],
    first_ns: NDArray[np.int64],
    last_ns: NDArray[np.int64],
    attacked_ns: NDArray[np.int64],
    time_ns: NDArray[np.int64],
    labels: NDArray[np.uint8],
    campaigns: NDArray[np.int16],
    outages: NDArray[np.int64],
    named: NDArray[np.uint8],
    blamed: NDArray[np.int64],
    held: NDArray[np.bool_],
) -> None:
    ranks, longest_ns = np.zeros(len(stream), np.int64), (last_ns - first_ns).max()
    outage_streams, traced = outages[:, 0].copy(), len(campaigns) > 0
    for place in range(len(attacks)):
        attack = attacks[place]
        owner = attack["stream"]
        begin, end = np.searchsorted(stream, owner), np.searchsorted(stream, owner + 1)
        begin += np.searchsorted(last_ns[begin:end], attack["start_ns"])
        first_outage = np.searchsorted(outage_streams, owner)
        end_outage = np.searchsorted(outage_streams, owner + 1)
        tail_ns = _LONGEST_QUEUED_NS if traced else GRACE_NS
        read, latest = 0, -1
        for window in range(begin, end):
            over_ns = max(attack["end_ns"], attack["seen_ns"])
            if last_ns[window] - longest_ns > over_ns + tail_ns:
                break
            seen_ns = NEVER
            if attacked_ns[window] != NEVER:
                for frame in range(last[window], read - 1, -1):
                    if time_ns[frame] < attack["start_ns"]:
                        break
                    if traced:
                        its = campaigns[frame] == attack["index"]
                    else:
                        its = _is_of(attack, time_ns[frame], labels[frame], NO_CAMPAIGN)
                    if its:
                        latest = frame
                        break
                read = last[window] + 1
                if latest >= first[window]:
                    seen_ns = time_ns[latest]
                for outage in range(first_outage, end_outage):
                    since, until = outages[outage, 1], outages[outage, 2]
                    overlaps = since <= last_ns[window] and first_ns[window] < until
                    moment = max(since, min(until - 1, attack["start_ns"]))
                    if overlaps and _is_of(attack, moment, outages[outage, 3], outages[outage, 4]):
                        seen_ns = max(seen_ns, min(until, last_ns[window]))

            holds, ended = seen_ns != NEVER, attack["end_ns"] <= last_ns[window]
            attack["windows"] += holds
            attack["seen_ns"] = max(attack["seen_ns"], seen_ns)
            if holds:
                attack["alarming"] = named[window] != 0
            elif attack["seen_ns"] == NEVER or (
                last_ns[window] > (over_ns if ended else attack["seen_ns"]) + GRACE_NS
            ):
                continue
            rank = _rank(attack, named[window], holds, ended)
            if rank >= ranks[window]:
                ranks[window], blamed[window], held[window] = rank, place, holds
