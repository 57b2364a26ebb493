"""A SUMO light program as a fixed cycle, where it can be run as one."""

from collections.abc import Collection

from sim.roads.layout import Light
from sim.roads.xml_stream import Element

_SIGNAL_LETTERS = frozenset("GgyYruoOs")
_GOING_LETTERS = frozenset("GgoOs")
_CYCLIC_TYPES = ("static", "actuated", "delay_based")


def is_off(program: Element) -> bool:
    return _type(program) == "off"


def read_light(program: Element, phases: list[Element]) -> Light:
    if not phases:
        raise program.error("<tlLogic> has no phases")
    states = [phase.text("state") for phase in phases]
    for phase, state in zip(phases, states, strict=True):
        if len(state) != len(states[0]) or not _SIGNAL_LETTERS.issuperset(state):
            raise phase.error(f"state {state!r} is not {len(states[0])} of the letters GgyruoOs")
        if phase.seconds("duration") <= 0:
            raise phase.error("a phase's duration must be above 0")
    order, _ = _order(program, phases)
    return Light(
        [_duration(program, phases[index]) for index in order],
        [states[index] for index in order],
        program.number("offset", 0.0),
    )


def refuse_unless_cycle(program: Element, phases: list[Element], signals: Collection[int]) -> None:
    """`signals` are those that cars obey. Without any, the program does not matter."""
    if signals and (reason := _why_no_cycle(program, phases, signals)):
        raise program.error(
            f"light {program.text('id')!r} {reason}, and lights here run fixed cycles; give the "
            f"network such cycles with `netconvert -s {program.file.name} --tls.rebuild "
            "--tls.default-type static -o fixed.net.xml`, or play the output of `sumo "
            "--fcd-output` with `roads.trace`"
        )


def _why_no_cycle(program: Element, phases: list[Element], signals: Collection[int]) -> str | None:
    kind = _type(program)
    if kind not in _CYCLIC_TYPES:
        return f"has a program of the type {kind}"
    order, loops_to = _order(program, phases)
    if loops_to:
        return "never returns to its first phase"
    if kind == "static":
        return None
    if any(phase.attributes.keys() & {"earlyTarget", "finalTarget"} for phase in phases):
        return "switches on conditions of its own"
    states = [phase.text("state") for phase in phases]
    for signal in signals:
        going = {index for index, state in enumerate(states) if state[signal] in _GOING_LETTERS}
        if going and going.isdisjoint(order):
            return f"serves signal {signal} only on demand"
    return None


def _type(program: Element) -> str:
    return program.attributes.get("type", "static")


def _order(program: Element, phases: list[Element]) -> tuple[list[int], int]:
    """The phases that run, and the one that follows them. Only actuated lights choose a `next`."""
    order: dict[int, None] = {}
    index = 0
    while index not in order:
        order[index] = None
        phase, following = phases[index], (index + 1) % len(phases)
        choices = phase.attributes.get("next", "").split()
        if not all(choice.isdecimal() and int(choice) < len(phases) for choice in choices):
            raise phase.error(f"`next` must name phases, from 0 to {len(phases) - 1}")
        in_turn = not choices or (_type(program) != "static" and str(following) in choices)
        index = following if in_turn else int(choices[0])
    return list(order), index


def _duration(program: Element, phase: Element) -> float:
    """An actuated phase ends within its limits, whatever its nominal duration."""
    duration = phase.seconds("duration")
    if _type(program) != "static":
        for name, limit in (("maxDur", min), ("minDur", max)):
            if name in phase.attributes and phase.seconds(name) > 0:
                duration = limit(duration, phase.seconds(name))
    return duration
