"""The table of attacks, and reading one from a scenario."""

import operator
from functools import reduce
from typing import Annotated, Any

from pydantic import (
    PlainValidator,
    SerializeAsAny,
    ValidationInfo,
)

from foundation.errors import SettingError, unknown
from sim.attacks import Attack
from sim.beacons.attacks.table import ATTACKS as BEACON_ATTACKS
from sim.can.attacks import ATTACKS as CAN_ATTACKS

ATTACKS: dict[str, type[Attack]] = {**CAN_ATTACKS, **BEACON_ATTACKS}


def _attack_of_its_kind(block: Any, info: ValidationInfo) -> Attack:
    if isinstance(block, Attack):
        return block
    if not isinstance(block, dict):
        raise SettingError("expected a block, such as {kind: can.dos, target: car/0}")
    if "kind" not in block:
        raise SettingError("the key 'kind' is missing; `list` shows the kinds of attack")
    if str(block["kind"]) not in ATTACKS:
        raise SettingError(unknown("attack", block["kind"], ATTACKS), "kind")
    return ATTACKS[block["kind"]].model_validate(block, context=info.context)


AnyAttack = Annotated[
    Attack,
    PlainValidator(
        _attack_of_its_kind, json_schema_input_type=reduce(operator.or_, ATTACKS.values())
    ),
    SerializeAsAny(),
]
