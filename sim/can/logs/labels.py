"""The words that files and users have for labels."""

from foundation.errors import InputError, unknown
from sim.can.frames import Label

YES_OR_NO = {
    "0": Label.NORMAL,
    "1": Label.INJECTED,
    "0.0": Label.NORMAL,
    "1.0": Label.INJECTED,
    "false": Label.NORMAL,
    "true": Label.INJECTED,
}
_SPOOFED = ("rpm", "gear")
"""What Car-Hacking spoofs. The bundled detectors have a verdict for each, such as `spoof_rpm`."""
_NAMES = {label.name.lower(): label for label in Label} | {
    "attack": Label.INJECTED,
    "flooding": Label.DOS,
    "fuzzing": Label.FUZZY,
    "spoofing": Label.SPOOF,
    **dict.fromkeys(_SPOOFED, Label.SPOOF),
    "malfunction": Label.SPOOF,
    "impersonation": Label.MASQUERADE,
}
LABEL_WORDS = _NAMES | {"R": Label.NORMAL, "T": Label.INJECTED} | YES_OR_NO


def parse_label(text: str) -> Label:
    """The label that `text` names, such as `DoS`, `can.fuzzy` or a data set's `Flooding`."""
    name = text.strip().lower().removeprefix("can.").replace("-", "_")
    if name in map(spoof_verdict, _SPOOFED):
        return Label.SPOOF
    if name not in _NAMES:
        raise InputError(unknown("attack kind", text, _NAMES))
    return _NAMES[name]


def kind_of(verdict: str) -> str:
    """The frame label that a verdict names: `spoof_rpm` and `rpm` are a `spoof`."""
    if LABEL_WORDS.get(verdict, Label.INJECTED) < Label.INJECTED:
        return LABEL_WORDS[verdict].name.lower()
    kinds = (label.name.lower() for label in Label)
    return next((kind for kind in kinds if verdict.startswith(f"{kind}_")), verdict)


def spoof_verdict(spoofed: str) -> str:
    """The verdict that names the spoofing of one thing: `spoof_rpm` for `RPM` or `spoof_rpm`."""
    return "spoof_" + spoofed.strip().lower().removeprefix("spoof_")
