"""What came of each attack of a run: who noticed it, and how soon."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sim.beacons.messages import CAN_INDUCED, NORMAL
from sim.results.folder import Run

_SAME_VICTIM = ["attack", "vehicle"]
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
    lies = _first_lies(run)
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


def beacon_suspects(run: Run) -> pl.DataFrame:
    """The rows of `attacks` that a flag can be due to; the last of them begun is its cause.

    A bus attack that starts while the vehicle already lies in its beacons takes no credit.
    """
    attacks, lying = run.table("attacks"), pl.col("kind").str.starts_with("v2x.")
    lies = attacks.filter(lying).select("vehicle", since="start_ns", until="end_ns")
    masked = pl.col("start_ns").is_between("since", "until", closed="left").fill_null(False)
    return attacks.join(lies, on="vehicle", how="left").filter(lying | ~masked)


def with_last_attack(events: pl.DataFrame, attacks: pl.DataFrame, unit: str) -> pl.DataFrame:
    """Events in time order, each with the last attack begun on its vehicle. Times end in `unit`."""
    time, start = f"time_{unit}", f"start_{unit}"
    return events.sort(time).join_asof(
        attacks.select("vehicle", "attack", start).sort(start),
        left_on=time,
        right_on=start,
        by="vehicle",
        check_sortedness=False,
    )


def whom(vehicles: Sequence[str]) -> str:
    return vehicles[0] if len(vehicles) == 1 else f"{len(vehicles):,} vehicles"


def _first_lies(run: Run) -> pl.DataFrame:
    """For each attack and vehicle, the first false beacon that the attack made it send."""
    attacks, lying = run.table("attacks"), pl.col("kind").str.starts_with("v2x.")
    false = run.scan("beacons").filter(pl.col("label") != NORMAL)
    induced, first = pl.col("label") == CAN_INDUCED, pl.min("time_ns").alias("lie_ns")
    forged = false.filter(~induced).group_by("vehicle").agg(first).collect()
    from_bus = false.filter(induced).select("vehicle", "time_ns").collect()
    blamed = with_last_attack(from_bus, attacks.filter(~lying), "ns").drop_nulls("attack")
    return pl.concat(
        [
            attacks.filter(lying).join(forged, on="vehicle").select(*_SAME_VICTIM, "lie_ns"),
            blamed.group_by(_SAME_VICTIM).agg(first),
        ]
    )


def _delays(run: Run, table: str, lies: pl.DataFrame) -> pl.DataFrame:
    """The rows of `lies`, each with the time to the first such event that it caused, or null."""
    deserved = run.table(table).filter(~pl.col("honest")).select("vehicle", "time_ns")
    suspects = beacon_suspects(run).select(_SAME_VICTIM).join(lies, on=_SAME_VICTIM)
    blamed = with_last_attack(deserved, suspects.rename({"lie_ns": "start_ns"}), "ns")
    first = blamed.group_by(_SAME_VICTIM).agg(
        delay_ns=(pl.col("time_ns") - pl.col("start_ns")).min()
    )
    return lies.join(first, on=_SAME_VICTIM, how="left")
