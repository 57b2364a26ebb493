"""What tables that derive from VeReMi call their column of labels, and the labels in it."""

import re

from foundation.streams import plain_name
from sim.beacons.messages import ATTACK, CLASSES, LABELS, NORMAL, UNLABELLED

_KINDS = ("attack", "attacker", "misbehavior", "misbehaviour")
LABEL_COLUMNS = (
    "class",
    *(kind + ending for kind in _KINDS for ending in ("type", "class", "name", "label")),
    *("classid", "classlabel", "classname", "senderclass", "multiclass"),
    *("label", "labels", "truelabel", "groundtruth", "target", "category"),
    *(start + kind for kind in (*_KINDS, "malicious", "anomaly") for start in ("", "is")),
)
"""As plain names. Of several, the first is read, so those that name a class lead."""

_PUBLISHED = (
    "Genuine ConstPos ConstPosOffset RandomPos RandomPosOffset ConstSpeed ConstSpeedOffset "
    "RandomSpeed RandomSpeedOffset EventualStop Disruptive DataReplay DelayedMessages DoS "
    "DoSRandom DoSDisruptive GridSybil DataReplaySybil DoSRandomSybil DoSDisruptiveSybil"
)
_WORDS = {
    **{plain_name(name): label for label, name in enumerate(LABELS)},
    **{plain_name(name): label for label, name in enumerate(_PUBLISHED.split())},
    **{f"a{label}": label for label in range(len(CLASSES))},
    "stalemessages": CLASSES.index("delayed"),
    "trafficcongestionsybil": CLASSES.index("grid_sybil"),
    **dict.fromkeys(("benign", "honest", "legitimate", "none", "false", "no"), NORMAL),
    **dict.fromkeys((*_KINDS, "malicious", "anomaly", "abnormal", "true", "yes"), ATTACK),
}
_NUMBERS = {label: label for label in range(UNLABELLED, len(LABELS))}
# `attackerType` is the 2018 data set's column, and numbers its five attacks as bits.
_NUMBERS_OF_2018 = {UNLABELLED: UNLABELLED, 0: NORMAL, 1: 1, 2: 2, 4: 3, 8: 4, 16: 9}
_WHOLE_NUMBER = re.compile(r"(-?\d{1,9})([.,]0*)?")


def label_of(cell: str, column: str) -> int | None:
    """The label that a cell of the column with this plain name stands for, if any."""
    if not (cell := cell.strip()):
        return UNLABELLED
    if number := _WHOLE_NUMBER.fullmatch(cell):
        return (_NUMBERS_OF_2018 if column == "attackertype" else _NUMBERS).get(int(number[1]))
    return _WORDS.get(plain_name(cell))


def expected_labels(column: str) -> str:
    if column == "attackertype":
        return "a class of the 2018 VeReMi (0, 1, 2, 4, 8 or 16) or a class's name"
    return f"a class from 0 to {len(LABELS) - 1}, a class's name, or attack"
