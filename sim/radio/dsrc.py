"""IEEE 802.11p, packet by packet: carrier sensing, backoff, hidden terminals and collisions."""

import heapq
import math

import numpy as np
from numpy.typing import NDArray

from foundation.kernels import inlined, kernel, random_bits, uniform
from foundation.units import MICROSECOND, MILLISECOND, SECOND
from sim.radio.air import BAND_M, NEVER, Delivery, Packets, Records
from sim.radio.neighbours import Crowd
from sim.radio.propagation import BANDWIDTH, Channel, Defaults, build_channel, decodes, shadow
from sim.radio.settings import RadioSettings

_DEFAULTS = Defaults(power=23, sensitivity=-85, antenna_height=1)
_EB_N0_DB = (5, 10, 15, 20, 25, 30, 35)
_FRAME_ERROR_RATES = (1, 0.4, 0.015, 0.004, 0.003, 0.002, 0.001)
_PREAMBLE_NS, _HEADER_BYTES = 40 * MICROSECOND, 30
_SLOT_NS = 13 * MICROSECOND
_NOTICED_AFTER_NS = 8 * MICROSECOND
_IDLE_WAIT_NS = 32 * MICROSECOND + 2 * _SLOT_NS
_CONTENTION_WINDOW = 15
_LIFETIME_NS = 100 * MILLISECOND
_ENERGY_THRESHOLD_MW = 10 ** (-65 / 10)
_REMEMBERED = 8
_NONE = -1

_STATION = np.dtype(
    [
        ("busy_until", "i8"),
        ("busy_ns", "i8"),
        ("locked_until", "i8"),  # while sending, or decoding a packet
        ("lock", "i4"),  # that packet's place among the candidates
        ("backoff", "i2"),  # idle slots still to wait
        ("latest", "i2"),
        ("arrival_ends", "i8", (_REMEMBERED,)),  # the last few signals not locked on to
        ("arrival_powers", "f4", (_REMEMBERED,)),
        ("key", "u8"),
        ("packets", "i8"),
        ("contending", "i8"),  # the packet that the backoff is for
    ],
    align=True,
)
_CANDIDATE = np.dtype([("signal", "f4"), ("interference", "f4"), ("band", "i4")])


def airtime_ns(size_bytes: int, data_rate: int) -> int:
    return _PREAMBLE_NS + (size_bytes + _HEADER_BYTES) * 8 * SECOND // data_rate


class Dsrc:
    def __init__(self, settings: RadioSettings, size_bytes: int, keys: NDArray[np.uint64]) -> None:
        sinr = [ratio - 10 * math.log10(BANDWIDTH / settings.data_rate) for ratio in _EB_N0_DB]
        self.channel = build_channel(
            settings, _DEFAULTS, settings.noise, (sinr, _FRAME_ERROR_RATES)
        )
        self.reach = float(len(self.channel.mean_power))
        self._airtime_ns = airtime_ns(size_bytes, settings.data_rate)
        self._stations = np.zeros(len(keys), _STATION)
        self._stations["key"] = keys
        self._stations["busy_until"] = self._stations["locked_until"] = NEVER
        for field in ("lock", "backoff", "contending"):
            self._stations[field] = _NONE

    def carry(self, packets: Packets, crowd: Crowd, delivery: Delivery) -> int:
        candidates = np.empty(len(delivery.receivers), _CANDIDATE)
        keys = np.zeros(len(packets.sender), np.uint64)
        state = (self._stations, self.channel, packets, crowd, delivery, candidates, keys)
        expired = _contend(*state, self._airtime_ns)
        _decode(self._stations, self.channel, delivery, candidates, keys)
        return expired

    def busy_ns(self) -> NDArray[np.float64]:
        return self._stations["busy_ns"].astype(np.float64)


@kernel
def _contend(
    stations: Records,
    channel: Channel,
    packets: Packets,
    crowd: Crowd,
    delivery: Delivery,
    candidates: Records,
    keys: NDArray[np.uint64],
    airtime_ns: int,
) -> int:
    """Send each packet when its station wins the channel, in order of time across the fleet."""
    fresh = used = expired = 0
    retries = [(-NEVER, _NONE)]
    while fresh < len(keys) or len(retries) > 1:
        if fresh == len(keys) or retries[0][0] <= packets.time_ns[fresh]:
            now, packet = heapq.heappop(retries)
        else:
            now, packet = packets.time_ns[fresh], fresh
            fresh += 1
        station = stations[packets.sender[packet]]
        if keys[packet] == 0:
            keys[packet] = random_bits(station.key, station.packets)
            station.packets += 1
        due = _access_time(station, packet, keys[packet], now)
        late = due - packets.time_ns[packet] > _LIFETIME_NS
        if due > now and not late:
            heapq.heappush(retries, (due, packet))
            continue
        if station.contending == packet:
            station.backoff = station.contending = _NONE
        expired += late
        delivery.spans[packet, 0] = used
        end = now + airtime_ns
        if not late:
            if station.lock != _NONE and station.locked_until > now:
                candidates[station.lock].signal = 1e-30  # it cannot listen while it sends
            station.lock, station.locked_until = _NONE, end
            station.busy_until = max(station.busy_until, end)
        for strip in range(crowd.spans.shape[1]):
            for place in range(crowd.spans[packet, strip, 0], crowd.spans[packet, strip, 1]):
                east, north = crowd.x[place] - packets.x[packet], crowd.y[place] - packets.y[packet]
                metres, receiver = int(math.sqrt(east**2 + north**2)), crowd.vehicle[place]
                if metres >= len(channel.mean_power) or receiver == packets.sender[packet]:
                    continue
                band = (metres + BAND_M // 2) // BAND_M
                delivery.offered[band] += 1
                if late:
                    continue
                power = channel.mean_power[metres] * shadow(channel.shadows, keys[packet], receiver)
                listener = stations[receiver]
                if listener.locked_until <= now and power >= channel.sensitivity:
                    listener.lock, listener.locked_until = used, end
                    delivery.receivers[used] = receiver
                    candidates[used].signal, candidates[used].band = power, band
                    candidates[used].interference = _interference(listener, now)
                    used += 1
                    _sense(listener, now, end)
                    continue
                listener.latest = (listener.latest + 1) & (_REMEMBERED - 1)
                listener.arrival_ends[listener.latest] = end
                listener.arrival_powers[listener.latest] = power
                if listener.locked_until > now and listener.lock != _NONE:
                    heard = candidates[listener.lock]
                    heard.interference = max(heard.interference, _interference(listener, now))
                # Without a preamble to lock on to, only far more energy counts as busy.
                if power >= _ENERGY_THRESHOLD_MW:
                    _sense(listener, now, end)
        delivery.spans[packet, 1] = used
    return expired


@inlined
def _access_time(station: Records, packet: int, key: np.uint64, now: int) -> int:
    """When the packet may go, if nothing else is sensed until then."""
    idle_from = station.busy_until + _IDLE_WAIT_NS
    if station.contending == _NONE:
        if now >= idle_from:
            return now
        station.contending = packet
        station.backoff = int(uniform(key, -(2**40)) * (_CONTENTION_WINDOW + 1))
    due = idle_from + station.backoff * _SLOT_NS
    if station.contending != packet:
        return int(max(due, now) + _SLOT_NS)  # behind the station's earlier packet
    # A count that ran out before another's start was noticed leads to a collision.
    return now if station.backoff == _NONE else int(due)


@inlined
def _sense(station: Records, start: int, end: int) -> None:
    """The channel turns busy, which freezes a backoff at the slots that are left."""
    start += _NOTICED_AFTER_NS
    idle_ns = start - station.busy_until - _IDLE_WAIT_NS
    if station.backoff != _NONE and idle_ns >= 0:
        left = station.backoff - idle_ns // _SLOT_NS
        station.backoff = left if left > 0 else _NONE
    if end > station.busy_until:
        station.busy_ns += end - max(start, station.busy_until)
        station.busy_until = end


@inlined
def _interference(station: Records, now: int) -> float:
    power = 0.0
    for age in range(_REMEMBERED):
        arrival = (station.latest - age) & (_REMEMBERED - 1)
        if station.arrival_ends[arrival] <= now:
            break
        power += station.arrival_powers[arrival]
    return power


@kernel
def _decode(
    stations: Records,
    channel: Channel,
    delivery: Delivery,
    candidates: Records,
    keys: NDArray[np.uint64],
) -> None:
    """Keep, of the receivers that locked on to each packet, those that get it whole."""
    for packet in range(len(keys)):
        kept = delivery.spans[packet, 0]
        for place in range(kept, delivery.spans[packet, 1]):
            heard, receiver = candidates[place], delivery.receivers[place]
            stations[receiver].lock = _NONE
            sinr = heard.signal / (channel.noise + heard.interference)
            if decodes(channel.needed_sinr, sinr, keys[packet], receiver):
                delivery.receivers[kept] = receiver
                delivery.delivered[heard.band] += 1
                kept += 1
        delivery.spans[packet, 1] = kept
