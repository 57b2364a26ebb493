"""Cars made to order, and ways to run them."""

import numpy as np

from sim.attacks import Campaign
from sim.can.build import build_car
from sim.can.car import Bus, Car, Ecu, Message
from sim.can.drivetrain import sensor_values
from sim.can.frames import BIT_RATE_SWITCH, EXTENDED, FD, REMOTE, Frames
from sim.can.lengths import FD_LENGTHS, longest_ns
from sim.can.network import CanNetwork
from sim.can.settings import BusSettings

MS = 1_000_000
SECOND = 1_000 * MS


def car_from(**settings):
    return build_car(BusSettings(**settings))


def random_payloads(random, rows, flags):
    length = random.choice(FD_LENGTHS if flags & FD else 9)
    table = Frames.zeros(rows, 64 if flags & FD else 8)
    table.flags[:], table.length[:] = flags, length
    if not flags & REMOTE:  # Runs of equal bits are what is stuffed, so make many.
        plain = random.choice([0, 0xFF, 0x0F, 0x78, 0xE0], (rows, length))
        noise = random.integers(0, 256, (rows, length))
        table.data[:, :length] = np.where(random.random((rows, length)) < 0.5, plain, noise)
    return table


def random_car(seed, load, ecu=None, buses=1):
    """Frames of every kind, whose worst-case lengths put about `load` on each bus."""
    random = np.random.default_rng(seed)
    kinds = [0, 0, 0, EXTENDED, REMOTE, EXTENDED | REMOTE]
    if seed % 2:
        kinds += [FD, FD | BIT_RATE_SWITCH, FD | BIT_RATE_SWITCH | EXTENDED]
    wires, messages = [], []
    for number in range(buses):
        bitrate = int(random.choice([125_000, 250_000, 500_000, 833_333]))
        wires.append(Bus(f"bus{number}", bitrate, 2_000_000))
        ecus = [Ecu(f"ecu{n}", random.random() < 0.4, **(ecu or {"phase_ns": 0})) for n in range(5)]
        shares = random.dirichlet(np.full(random.integers(3, 16), 3.0)) * load
        for base_id, share in zip(random.permutation(0x3FF) * 2 + number + 1, shares, strict=False):
            flags = int(random.choice(kinds))
            can_id = int(base_id << 18 | random.integers(2**18) if flags & EXTENDED else base_id)
            payloads = random_payloads(random, 5, flags)
            cost = longest_ns(flags, int(payloads.length[0]), bitrate, 2_000_000)
            period = -(-cost / share // 100_000) * 100_000  # Round times make ties.
            messages.append(
                Message(
                    f"m{number}_{can_id}",
                    can_id,
                    ecus[random.integers(len(ecus))],
                    payloads,
                    period,
                    bus=number,
                    offset_ns=int(random.integers(3)) * MS,
                    delays_ns=random.uniform(0, period * random.choice([0, 0.2, 0.9]), 7),
                    depth=int(random.choice([1, 1, 3])),
                )
            )
    return Car(tuple(wires), tuple(messages))


def network_of(car, attacks=(), seed=0, vehicles=1):
    """Every attack hits the first vehicle."""
    campaigns = [
        Campaign(index, attack, (0,), attack.start, attack.start + attack.duration)
        for index, attack in enumerate(attacks)
    ]
    return CanNetwork(car, [f"car/{number}" for number in range(vehicles)], campaigns, seed)


def run(network, duration, tick=None, speed=20.0, acceleration=0.0, yaw_rate=0.0):
    """The first vehicle's frames, of every bus."""
    vehicles = len(network.engine.state.buses)
    motion = (np.full((vehicles, 1), float(value)) for value in (speed, acceleration, yaw_rate, 0))
    drive, parts = sensor_values(*motion), []
    for end in [*range(tick or duration, duration, tick or duration), duration]:
        traffic, _ = network.advance(end, np.ones(vehicles, np.bool_), drive)
        parts.append(traffic.frames[np.arange(traffic.offsets[1])])
    return Frames.join(parts)


def rows_of(frames):
    """As the oracle logs them."""
    columns = frames.time_ns, frames.bus, frames.can_id, frames.flags, frames.length, frames.label
    return [
        (time, bus, can_id, flags, data[:length].tobytes(), label)
        for (time, bus, can_id, flags, length, label), data in zip(
            np.column_stack(columns).tolist(), frames.data, strict=True
        )
    ]


def payloads_of(frames, can_id):
    return [row[4] for row in rows_of(frames[frames.can_id == can_id])]


def write_dbc(folder, body):
    path = folder / "car.dbc"
    path.write_text(f'VERSION ""\nBS_:\nBU_: ECU\n{body}\n')
    return path
