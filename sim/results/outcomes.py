"""What came of each attack of a run: who noticed it, and how soon."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from foundation.units import SECOND
from sim.beacons.messages import CAN_INDUCED, NORMAL
from sim.results.folder import Run

_SAME_VICTIM = ["attack", "vehicle"]
_LIE_SHOWS_NS = 11 * SECOND  # The longest window of a beacon detector, at 1 Hz.
_BEACON_STAGES = {"flagged": "flags", "revoked": "revocations"}


@dataclass(frozen=True)
class Noticed:
    vehicles: int
    among: int
    """The vehicles on which the attack showed, and could have been noticed."""
    median_delay_ns: float | None
    """Over those that noticed, from when the attack first showed on each."""


@dataclass(frozen=True)
class AttackOutcome:
    kind: str
    start_ns: int
    vehicles: list[str]
    stages: dict[str, Noticed]
    """`CAN alarm`, `flagged` and `revoked`, where the attack could have led to one."""
    idle: int
    """The vehicles on which it never showed, as when they were off the road."""


def outcomes(run: Run) -> list[AttackOutcome]:
    """In the scenario's order."""
    names = run.table("vehicles")["name"]
    delays = {}
    if "can_attacks" in run.tables:
        delays["CAN alarm"] = run.table("can_attacks")
    v2x = run.summary["v2x"]
    watched = {"flagged": v2x["accuracy"] is not None, "revoked": bool(v2x["revocation"])}
    lies = _lies(run)
    for stage, table in _BEACON_STAGES.items():
        if watched[stage]:
            delays[stage] = _delays(run, table, lies)
    attacks, carried = run.table("attacks"), carried_attacks(run)
    found = []
    for (index,), victims in attacks.partition_by("attack", as_dict=True).items():
        kind, stages = victims["kind"][0], {}
        for stage, rows in delays.items():
            if len(own := rows.filter(attack=index)):
                median = own.select(pl.median("delay_ns")).item()
                stages[stage] = Noticed(own["delay_ns"].count(), len(own), median)
        shown = (lies if kind.startswith("v2x.") else carried).filter(attack=index)
        vehicles = names.gather(victims["vehicle"]).to_list()
        start_ns, idle = victims["start_ns"][0], len(victims) - len(shown)
        found.append(AttackOutcome(kind, start_ns, vehicles, stages, idle))
    return found


def carried_attacks(run: Run) -> pl.DataFrame:
    """The CAN rows of `attacks` that reached a bus, each starting when it first did."""
    planned = run.table("attacks").filter(pl.col("kind").str.starts_with("can."))
    if "can_carried" not in run.tables:  # The first release did not record it.
        return planned
    carried = run.table("can_carried")
    return planned.drop("start_ns").join(carried, on=_SAME_VICTIM, maintain_order="left")


def accusations(run: Run, table: str) -> pl.DataFrame:
    """`flags` or `revocations`, each with the `attack` that it is due to and when that first lied.

    Of the attacks that made the vehicle lie lately, it is the one that the verdict names, or else
    the one that began last. A revocation goes with the flag before it.
    """
    events = run.table(table).with_row_index("event")
    deserved = events.filter(~pl.col("honest")).join(_lies(run), on="vehicle")
    if table == "flags":
        favoured = pl.col("kind") == "v2x." + pl.col("verdict")
    else:
        flags = accusations(run, "flags").select("vehicle", flagged="attack", flag_ns="time_ns")
        deserved = deserved.join(flags, on="vehicle", how="left")
        favoured = (pl.col("attack") == pl.col("flagged")) & (
            pl.col("flag_ns") <= pl.col("time_ns")
        )
    lately = pl.col("time_ns") <= pl.col("last_ns") + _LIE_SHOWS_NS
    blamed = (
        deserved.filter(pl.col("lie_ns") <= pl.col("time_ns"))
        .sort(favoured.fill_null(False), lately, "lie_ns")
        .group_by("event")
        .agg(pl.col("attack", "lie_ns").last())
    )
    return events.join(blamed, on="event", how="left", maintain_order="left").drop("event")


def whom(vehicles: Sequence[str]) -> str:
    return vehicles[0] if len(vehicles) == 1 else f"{len(vehicles):,} vehicles"


def _lies(run: Run) -> pl.DataFrame:
    """For each attack and vehicle, the first and last false beacon that the attack made it send."""
    attacks, time = run.table("attacks").select(*_SAME_VICTIM, "kind"), pl.col("time_ns")
    span = {"lie_ns": time.min(), "last_ns": time.max()}
    false = run.scan("beacons").filter(~pl.col("label").is_in([NORMAL, CAN_INDUCED]))
    forged = false.group_by("vehicle").agg(**span).collect()
    on_air = attacks.filter(pl.col("kind").str.starts_with("v2x.")).join(forged, on="vehicle")
    from_bus = attacks.join(_induced(run).group_by(_SAME_VICTIM).agg(**span), on=_SAME_VICTIM)
    return pl.concat([on_air, from_bus])


def _induced(run: Run) -> pl.DataFrame:
    """Beacons that a bus made false. A stale speed is due to the newest attack at the time."""
    if "can_induced" in run.tables:
        beacons = run.table("can_induced")
    else:  # There were none, or the first release did not record their attacks.
        labelled = run.scan("beacons").filter(label=CAN_INDUCED).select("time_ns", "vehicle")
        beacons = labelled.with_columns(attack=pl.lit(None, pl.Int32), since_ns="time_ns").collect()
    stale = beacons.filter(pl.col("attack").is_null()).drop("attack")
    under_way = stale.join(carried_attacks(run), on="vehicle").filter(
        pl.col("since_ns").is_between("start_ns", pl.col("end_ns") + _LIE_SHOWS_NS)
    )
    still = pl.col("since_ns") <= pl.col("end_ns")
    starved = under_way.sort(still, "start_ns").unique(["vehicle", "time_ns"], keep="last")
    columns = (*_SAME_VICTIM, "time_ns")
    return pl.concat([beacons.drop_nulls("attack").select(columns), starved.select(columns)])


def _delays(run: Run, table: str, lies: pl.DataFrame) -> pl.DataFrame:
    """The rows of `lies`, each with the time to the first such event that it caused, or null."""
    delay = (pl.col("time_ns") - pl.col("lie_ns")).min()
    first = accusations(run, table).group_by(_SAME_VICTIM).agg(delay_ns=delay)
    return lies.join(first, on=_SAME_VICTIM, how="left")
