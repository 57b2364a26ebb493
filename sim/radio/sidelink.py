"""C-V2X (LTE sidelink) mode 4: vehicles sense the channel and reserve recurring resources.

A packet meets whoever holds a reservation for its subframe, whether or not that vehicle's own
packet falls in the same tick, so the tick's length does not shape the collisions.
"""

import math

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import inlined, kernel, random_bits, uniform
from foundation.units import MILLISECOND
from sim.radio.air import BAND_M, NEVER, Delivery, Packets, Records
from sim.radio.neighbours import Crowd
from sim.radio.propagation import Channel, Defaults, build_channel, decodes, shadow
from sim.radio.settings import RadioSettings

_DEFAULTS = Defaults(power=20, sensitivity=-90.5, antenna_height=1.5)
_RESOURCE_BLOCKS, _CONTROL_BLOCKS = 50, 2
# QPSK at code rates 0.5 and 0.7: bytes a resource block, and block error rate by SINR in dB
# (3GPP R1-160284, as used by Gonzalez-Martin et al. 2019).
_CODINGS = (
    (16.0, ((-2, 0, 2, 4, 6, 8, 10, 12), (1, 0.9, 0.7, 0.3, 0.09, 0.02, 0.002, 0.001))),
    (19.3, ((0, 2, 4, 6, 8, 10, 12, 14, 16), (1, 0.9, 0.7, 0.4, 0.13, 0.045, 0.017, 0.007, 0.001))),
)
_LONGEST_WAIT, _LONGEST_PERIOD = 100, 1_000  # subframes of 1 ms
_SENSING_WINDOW = 1_000
_BEST_SHARE = 0.2

_TERMINAL = np.dtype(
    [
        ("subframe", "i8"),  # of its latest packet; the reservation recurs from there
        ("period", "i4"),
        ("resource", "i4"),
        ("uses_left", "i8"),
        ("reserved_at", "i8"),  # the first subframe of this reservation
        ("old_subframe", "i8"),  # the reservation before, which neighbours still remember
        ("old_resource", "i8"),
        ("latest_ns", "i8"),
        ("mean_gap", "f8"),
        ("sensed", "i8"),
        ("place", "i8"),  # in this tick's crowd
        ("key", "u8"),
        ("packets", "i8"),
    ],
    align=True,
)
_TIMETABLE = np.dtype([("subframe", "i8"), ("period", "i4"), ("sensed", "i4")])
"""What every packet needs of each neighbour, copied into the crowd's order for fast scans."""
_CANDIDATE = np.dtype([("reserved", "f8"), ("energy", "f8")])
"""A resource: the strongest reservation announced for it, and the power heard on it."""


class Sidelink:
    def __init__(self, settings: RadioSettings, size_bytes: int, keys: NDArray[np.uint64]) -> None:
        width = _RESOURCE_BLOCKS // settings.subchannels
        fitting = [
            (taken, math.ceil(size_bytes / each), errors)
            for taken in range(1, settings.subchannels + 1)
            for each, errors in _CODINGS
            if size_bytes <= each * (taken * width - _CONTROL_BLOCKS)
        ]
        taken, blocks, errors = fitting[0]
        noise = settings.noise + 10 * math.log10(max(blocks, 1) / _RESOURCE_BLOCKS)
        self.channel = build_channel(settings, _DEFAULTS, noise, errors)
        # A receiver at the edge is disturbed by senders as far again beyond it.
        self.reach = 2 * self.channel.sensing_range
        self._resources, self._share = settings.subchannels // taken, taken / settings.subchannels
        self._keep_probability = settings.keep_probability
        self._terminals = np.zeros(len(keys), _TERMINAL)
        self._terminals["key"], self._terminals["period"] = keys, _LONGEST_PERIOD
        for field in ("subframe", "old_subframe", "latest_ns"):
            self._terminals[field] = NEVER

    def carry(self, packets: Packets, crowd: Crowd, delivery: Delivery) -> int:
        scratch, powers = np.empty((3, len(crowd.vehicle)), np.uint32), np.empty(len(crowd.vehicle))
        candidates = np.empty(_LONGEST_WAIT * self._resources, _CANDIDATE)
        terminals, timetable = self._terminals, np.zeros(len(crowd.vehicle), _TIMETABLE)
        terminals["place"][crowd.vehicle] = np.arange(len(crowd.vehicle))
        for field in ("subframe", "period"):
            timetable[field] = terminals[field][crowd.vehicle]
        state = (terminals, self.channel, packets, crowd, delivery, timetable, scratch, powers)
        _carry(*state, candidates, self._keep_probability)
        terminals["sensed"][crowd.vehicle] += timetable["sensed"]
        return 0

    def busy_ns(self) -> NDArray[np.float64]:
        return np.asarray(self._terminals["sensed"] * self._share * MILLISECOND)


@kernel
def _carry(
    terminals: Records,
    channel: Channel,
    packets: Packets,
    crowd: Crowd,
    delivery: Delivery,
    timetable: Records,
    scratch: NDArray[np.uint32],
    powers: NDArray[np.float64],
    candidates: Records,
    keep_probability: float,
) -> None:
    used, resources = 0, len(candidates) // _LONGEST_WAIT
    rivals, listeners, bands = scratch[0], scratch[1], scratch[2]
    range_squared = channel.sensing_range**2
    for packet in range(len(packets.sender)):
        sender = packets.sender[packet]
        own = terminals[sender]
        key = random_bits(own.key, own.packets)
        own.packets += 1
        first = packets.time_ns[packet] // MILLISECOND + 1
        if not _keeps_reservation(own, packets.time_ns[packet], first, key, keep_probability):
            choices = candidates[: min(own.period, _LONGEST_WAIT) * resources]
            _sense(terminals, channel, packets, crowd, packet, choices, resources, first, key)
            chosen = _choose(choices, channel.sensitivity, key)
            own.old_subframe, own.old_resource = own.subframe, own.resource
            own.subframe = own.reserved_at = first + chosen // resources
            own.resource = chosen % resources
            own.uses_left = _reservation_length(own, key)
        own.uses_left -= 1
        own.sensed += 1
        subframe, entry = own.subframe, timetable[own.place]
        entry.subframe, entry.period = subframe, own.period

        # Those who send in this subframe cannot listen, and those on its resource disturb it.
        x, y, count, near = packets.x[packet], packets.y[packet], 0, 0
        for strip in range(crowd.spans.shape[1]):
            for place in range(crowd.spans[packet, strip, 0], crowd.spans[packet, strip, 1]):
                listeners[near] = place
                near += (crowd.x[place] - x) ** 2 + (crowd.y[place] - y) ** 2 < range_squared
                if _sends_in(timetable[place], subframe):
                    rivals[count] = place
                    other = crowd.vehicle[place]
                    count += other != sender and terminals[other].resource == own.resource

        # Lists are filtered by counting, not branching: chance decides, and a CPU cannot guess it.
        sensing = 0
        for listener in range(near):
            spot = listeners[listener]
            metres = int(math.sqrt((crowd.x[spot] - x) ** 2 + (crowd.y[spot] - y) ** 2))
            receiver, band = crowd.vehicle[spot], (metres + BAND_M // 2) // BAND_M
            delivery.offered[band] += receiver != sender
            power = channel.mean_power[metres] * shadow(channel.shadows, key, receiver)
            listeners[sensing], powers[sensing], bands[sensing] = spot, power, band
            sensing += (power >= channel.sensitivity) & (receiver != sender)

        delivery.spans[packet, 0] = used
        for listener in range(sensing):
            spot, power = listeners[listener], powers[listener]
            receiver, disturbance, strongest = crowd.vehicle[spot], channel.noise, True
            for index in range(count):
                rival = rivals[index]
                east, north = crowd.x[spot] - crowd.x[rival], crowd.y[spot] - crowd.y[rival]
                apart = int(math.sqrt(east**2 + north**2))
                if apart < len(channel.mean_power):
                    rival_key = random_bits(key, crowd.vehicle[rival] + 2**32)
                    unwanted = shadow(channel.shadows, rival_key, receiver)
                    unwanted *= channel.mean_power[apart]
                    disturbance += unwanted
                    strongest &= power > unwanted
            timetable[spot].sensed += strongest  # a shared resource is busy only once
            decoded = decodes(channel.needed_sinr, power / disturbance, key, receiver)
            decoded &= not _sends_in(timetable[spot], subframe)
            delivery.receivers[used] = receiver
            delivery.delivered[bands[listener]] += decoded
            used += decoded
        delivery.spans[packet, 1] = used


@inlined
def _sends_in(terminal: Records, subframe: int) -> bool:
    ahead = subframe - terminal.subframe
    return bool((ahead == 0) | (abs(ahead) == terminal.period))


@inlined
def _keeps_reservation(
    own: Records, time_ns: int, first: int, key: np.uint64, keep_probability: float
) -> bool:
    """Move on to the reservation's next subframe, if it still suits this packet."""
    gap = min((time_ns - own.latest_ns) / MILLISECOND, _LONGEST_PERIOD)
    own.mean_gap = gap if own.packets <= 2 else own.mean_gap + (gap - own.mean_gap) / 4
    own.latest_ns = time_ns
    if abs(own.mean_gap - own.period) > 0.1 * own.period:
        standard = 50 * round(own.mean_gap / 50)  # beacons jitter about the standard's periods
        near = abs(own.mean_gap - standard) < 0.08 * standard
        own.period = standard if near else max(1, round(own.mean_gap))
        return False
    upcoming = own.subframe + own.period
    if not first <= upcoming < first + min(own.period, _LONGEST_WAIT):
        return False
    if own.uses_left == 0:
        if uniform(key, 2**40) >= keep_probability:
            return False
        own.uses_left = _reservation_length(own, key)
    own.subframe = upcoming
    return True


@inlined
def _reservation_length(own: Records, key: np.uint64) -> int:
    """5 to 15 packets, and proportionally more where they come faster than every 100 ms."""
    scale = max(1, _LONGEST_WAIT // max(own.period, 20))
    return 5 * scale + int(uniform(key, 2**40 + 1) * (10 * scale + 1))


@inlined
def _sense(
    terminals: Records,
    channel: Channel,
    packets: Packets,
    crowd: Crowd,
    packet: int,
    candidates: Records,
    resources: int,
    first: int,
    key: np.uint64,
) -> None:
    """Fill in what the sender has heard, in the last second, of each resource that it could use."""
    for choice in range(len(candidates)):
        candidates[choice].reserved = candidates[choice].energy = 0.0
    window = len(candidates) // resources
    for strip in range(crowd.spans.shape[1]):
        for place in range(crowd.spans[packet, strip, 0], crowd.spans[packet, strip, 1]):
            east, north = crowd.x[place] - packets.x[packet], crowd.y[place] - packets.y[packet]
            if east**2 + north**2 >= channel.sensing_range**2:
                continue
            metres, other = int(math.sqrt(east**2 + north**2)), terminals[crowd.vehicle[place]]
            if first - other.subframe > _SENSING_WINDOW:
                continue
            other_key = random_bits(key, crowd.vehicle[place] + 2**33)
            spacing = max(other.period, _LONGEST_WAIT)
            upcoming = (other.subframe - first) % other.period
            latest, old_upcoming = first + upcoming - other.period, -1
            if other.old_subframe != NEVER:
                old_upcoming = (other.old_subframe - first) % other.period
            for sample in range(_SENSING_WINDOW // spacing):
                power = channel.mean_power[metres] * shadow(channel.shadows, other_key, sample)
                # A new reservation is unknown until first used, and the old one lingers.
                is_new = latest - sample * spacing >= other.reserved_at
                offset = upcoming if is_new else old_upcoming
                if power < channel.sensitivity or offset < 0:
                    continue
                resource = other.resource if is_new else other.old_resource
                while offset < window:
                    seen = candidates[offset * resources + resource]
                    seen.energy += power
                    offset += other.period
                    if is_new and sample == 0:
                        seen.reserved = max(seen.reserved, power)


@inlined
def _choose(candidates: Records, threshold: float, key: np.uint64) -> int:
    """Rule out others' reservations, and pick at random among the quietest fifth of the whole."""
    wanted = _BEST_SHARE * len(candidates)
    while True:
        free = 0
        for choice in range(len(candidates)):
            free += candidates[choice].reserved < threshold
        if free >= wanted:
            break
        threshold *= 2
    attempt = 2**41
    while True:
        attempt += 2
        chosen = int(uniform(key, attempt) * len(candidates))
        if candidates[chosen].reserved >= threshold:
            continue
        quieter = as_quiet = 0
        for choice in range(len(candidates)):
            allowed = candidates[choice].reserved < threshold
            quieter += allowed & (candidates[choice].energy < candidates[chosen].energy)
            as_quiet += allowed & (candidates[choice].energy == candidates[chosen].energy)
        if quieter + as_quiet * uniform(key, attempt + 1) < wanted:
            return chosen
