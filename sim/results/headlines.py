"""The few figures of a run that the terminal and the replay show first."""

from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

from sim.results.privacy import describe_privacy, epsilon_text


@dataclass(frozen=True)
class Headline:
    title: str
    value: str
    detail: str


def headlines(summary: Mapping[str, Any]) -> Iterator[Headline]:
    """Only the layers that the run had get one. A count comes with its whole.

    A run folder may be older than some of the figures, so those are asked for with `get`.
    """
    yield from _can(summary["can"])
    yield from _beacons(summary["v2x"], summary["vehicles"])
    learning = summary["learning"]
    if "updates" in learning:
        accuracy = learning["accuracy"]
        yield Headline(
            "Learning rounds",
            f"{learning['rounds_completed']:,}",
            "complete" if accuracy is None else f"{accuracy:.1%} balanced accuracy, held out",
        )
    if spent := learning.get("privacy"):
        worst = epsilon_text(spent.get("fleet_epsilon", spent["epsilon"]))
        yield Headline("Privacy spent", worst, describe_privacy(spent).removeprefix(f"{worst} "))


def _can(can: Mapping[str, Any]) -> Iterator[Headline]:
    apart = _counted(
        (can.get("attacks_unwatched"), "on cars with no detector"),
        (can.get("attacks_not_carried"), "never on a bus"),
    )
    if can["attacks"]:
        others = _counted(
            (can["attacks_late"], "later"), (can.get("attacks_by_chance"), "hit only by chance")
        )
        detail = ", ".join(["within 100 ms", *others])
        detail += f"; not scored: {', '.join(apart)}" if apart else ""
        found = f"{can['attacks_detected']:,} of {can['attacks']:,}"
        yield Headline("CAN attacks detected", found, detail)
    elif apart:
        yield Headline("CAN attacks", "none scored", ", ".join(apart))
    elif can["windows"]:
        yield Headline("CAN attacks", "none", f"in {can['frames']:,} frames")

    if can["windows"]:
        observed = f"in {can['windows']:,} windows"
        if "clean_s" in can:
            observed = (
                f"in {can['clean_windows']:,} clean windows, {_time(can['clean_s'])} of driving"
            )
        yield Headline("CAN false alarms", f"{can['false_alarms']:,}", observed)
        if dropped := can["dropped_windows"]:
            yield Headline(
                "CAN windows dropped", f"{dropped:,}", "by accelerators that fell behind"
            )
    elif can["frames"]:
        yield Headline("CAN frames", f"{can['frames']:,}", "with no detector")


def _beacons(v2x: Mapping[str, Any], vehicles: int) -> Iterator[Headline]:
    yield Headline("Beacons sent", f"{v2x['sent']:,}", f"heard {v2x['received']:,} times")
    liars, judged = v2x.get("liars"), v2x["accuracy"] is not None
    if judged:
        share = f"of the {v2x['judged'] / v2x['received']:.1%} of receptions that were judged"
        yield Headline("Beacon verdicts", f"{v2x['accuracy']:.1%} right", share)
        yield _accused("flagged", v2x["flagged_senders"], v2x["honest_flagged"], liars, vehicles)
    elif liars:
        yield Headline("Liars flagged", f"0 of {liars:,}", "no beacon was judged")
    if revocation := v2x["revocation"]:
        revoked, honest = revocation["revoked_senders"], revocation["honest_revoked"]
        yield _accused("revoked", revoked, honest, revocation["misbehaving_senders"], vehicles)


def _accused(
    verb: str, senders: Sized, honest: Sized, liars: int | None, vehicles: int
) -> Headline:
    caught = f"{len(senders) - len(honest):,}" + ("" if liars is None else f" of {liars:,}")
    return Headline(
        f"Liars {verb}", caught, f"and {len(honest):,} of {vehicles:,} vehicles wrongly"
    )


def _counted(*counts: tuple[int | None, str]) -> list[str]:
    return [f"{count:,} {words}" for count, words in counts if count]


def _time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:,.0f} s"
    return f"{seconds / 60:,.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
