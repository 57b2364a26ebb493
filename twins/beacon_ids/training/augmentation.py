"""Augments clean simulated messages with other simulators' artefacts and receivers' losses."""

import numpy as np
import polars as pl

from foundation.units import SECOND
from sim.beacons.messages import CLASSES, FAULT_CLASSES

_LANE_WIDTH_M = 3.2


def add_artefacts(table: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Add instant lane changes and rounded values.

    Only values from the sender's own sensors are touched, and a replay stays an exact copy.
    """
    table = table.sort("vehicle", "time_ns")
    label, vehicle = table["label"].to_numpy(), table["vehicle"].to_numpy()
    position, velocity, true_velocity, heading = (
        table[f"{name}x"].to_numpy() + 1j * table[f"{name}y"].to_numpy()
        for name in ("", "v", "true_v", "true_h")
    )
    same_sender = np.diff(vehicle, prepend=-1) == 0
    gap = np.where(same_sender, np.diff(table["time_ns"], prepend=0) / SECOND, np.inf)
    own = (label < len(FAULT_CLASSES)) | (label == CLASSES.index("dos"))

    moving = same_sender & (np.abs(true_velocity) > 1)
    changes = moving & (random.random(len(table)) < gap.clip(max=1) * random.uniform(0, 0.08))
    aside = (changes.cumsum() % 2) * _LANE_WIDTH_M * 1j * heading
    aside *= own & (label != CLASSES.index("constant_position"))

    step = random.choice([1e-9, 0.02, 1 / 3.6], p=[0.7, 0.2, 0.1])
    speed = np.abs(true_velocity)
    error = (np.round(speed / step) * step - speed) * heading
    error *= own & (label != CLASSES.index("constant_speed"))

    table = table.with_row_index()
    first_claimed = pl.col("index").sort_by("time_ns").first().over("x", "y")
    original = np.where(own, table["index"], table.select(first_claimed).to_series())
    position, velocity = position + aside[original], velocity + error[original]
    if random.random() < 0.15:
        position = position.round(2)
    return table.with_columns(x=position.real, y=position.imag, vx=velocity.real, vy=velocity.imag)


def lose_messages(table: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Drop single messages and whole spells, and break tracks, as a moving receiver would."""
    vehicle, seconds = table["vehicle"].to_numpy(), table["time_ns"].to_numpy() / SECOND
    senders, duration = vehicle.max() + 1, seconds.max()
    loss = random.uniform(0, 1, senders) ** 4 * 0.7
    silent_from = random.uniform(0, 2 * duration, senders)
    silent_until = silent_from + np.exp(random.uniform(np.log(2), np.log(50), senders))
    silent = (silent_from[vehicle] < seconds) & (seconds < silent_until[vehicle])
    renamed = seconds > random.uniform(0, 2 * duration, senders)[vehicle]
    table = table.with_columns(pl.col("pseudonym") + pl.Series(renamed).cast(pl.Int64))
    return table.filter(~silent & (random.random(len(table)) >= loss[vehicle]))
