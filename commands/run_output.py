"""What `run` prints of a finished run."""

from collections.abc import Mapping
from typing import Any

from commands.output import console, print_table
from foundation.units import MILLISECOND, SECOND
from sim.results.folder import Run
from sim.results.headlines import headlines
from sim.results.outcomes import AttackOutcome, Noticed, outcomes, whom

_MOST_ROWS = 20


def print_run(run: Run) -> None:
    summary = run.summary
    console.print(
        f"{summary['name']}: {summary['vehicles']:,} vehicles, "
        f"{summary['simulated_s']:g} s simulated in {run.timing['wall_s']:.1f} s",
        style="bold",
    )
    for headline in headlines(summary):
        console.print(f"  {headline.title:<22}{headline.value}  {headline.detail}")
    _print_attacks(run)
    _print_groups(summary["can"]["groups"])
    console.print(f"Results: {run.folder}\nReplay:  {run.replay}")


def _print_attacks(run: Run) -> None:
    attacks = outcomes(run)
    stages = list(dict.fromkeys(stage for attack in attacks for stage in attack.stages))
    if attacks:
        _print_delays(attacks, stages)
    lies = any(attack.kind.startswith("v2x.") for attack in attacks)
    if lies and run.summary["v2x"]["accuracy"] is None:
        console.print("No beacon was judged, so no v2x attack was noticed; see `beacons.detector`.")


def _print_delays(attacks: list[AttackOutcome], stages: list[str]) -> None:
    rows = [
        (
            attack.kind,
            whom(attack.vehicles),
            f"{attack.start_ns / SECOND:g} s",
            *(_noticed(attack.stages.get(stage), len(attack.vehicles)) for stage in stages),
            _not_scored(attack),
        )
        for attack in attacks
    ]
    header = ("kind", "on", "from", *stages, "not scored")
    columns = slice(None if any(row[-1] for row in rows) else -1)
    shown = (row[columns] for row in rows[:_MOST_ROWS])
    print_table("Attacks, and the median delay", header[columns], shown)
    if len(rows) > _MOST_ROWS:
        console.print(f" and {len(rows) - _MOST_ROWS:,} more")


def _noticed(noticed: Noticed | None, attacked: int) -> str | None:
    if noticed is None:
        return None
    if (delay := noticed.median_delay_ns) is None:
        return "never" if attacked == 1 else f"0 of {noticed.among:,}"
    after = f"{delay / SECOND:,.1f} s" if delay >= SECOND else f"{delay / MILLISECOND:.2f} ms"
    return after if attacked == 1 else f"{noticed.vehicles:,} of {noticed.among:,} in {after}"


def _not_scored(attack: AttackOutcome) -> str | None:
    stage = attack.stages.get("CAN alarm" if attack.kind.startswith("can.") else "flagged")
    unwatched = len(attack.vehicles) - attack.idle - (stage.among if stage else 0)
    counts = ((unwatched, "unwatched"), (attack.idle, "never showed it"))
    return ", ".join(f"{count:,} {words}" for count, words in counts if count) or None


def _print_groups(groups: Mapping[str, Any]) -> None:
    watched = {name: group for name, group in groups.items() if group.get("windows")}
    if 1 < len(watched) <= _MOST_ROWS:
        print_table(
            "CAN detectors",
            ("group", "windows", "dropped", "false alarms", "inference energy"),
            (
                (
                    name,
                    *(f"{group[key]:,}" for key in ("windows", "dropped_windows", "false_alarms")),
                    f"{group['inference_energy_j']:,.2f} J",
                )
                for name, group in watched.items()
            ),
        )
