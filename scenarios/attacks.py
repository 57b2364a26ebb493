"""The table of attacks, and reading one from a scenario."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, SerializeAsAny, ValidationInfo

from foundation.errors import SettingError, unknown
from foundation.plugins import Registry
from sim.attacks import Attack, Method
from sim.beacons.attacks.table import ATTACKS as BEACON_ATTACKS
from sim.can.attacks.table import ATTACKS as CAN_ATTACKS

# A run folder is read without the attacks' code, and tells the layer by the prefix alone.
_TABLES: dict[str, Registry[Any]] = {"can.": CAN_ATTACKS, "v2x.": BEACON_ATTACKS}


def all_attacks() -> dict[str, type[Attack]]:
    """Built in, installed and loaded, by their `kind`."""
    return {kind: attack_class(kind) for kind in _kinds()}


def attack_class(kind: str) -> type[Attack]:
    prefix, table = _table_of(kind)
    if not kind.startswith(prefix):
        raise table.plugin(kind).fault(f"needs a name that starts with {prefix!r}")
    found: type[Attack] = table[kind]
    if flaw := found.flaw():
        raise table.plugin(kind).fault(flaw)
    if kind in table.files:  # Pydantic looks at the fields' types only now.
        with table.plugin(kind).blamed("to load"):
            found.model_rebuild()
    return found


def file_of(kind: str) -> Path | None:
    """The `--plugin` file that gave this attack, if one did."""
    return _table_of(kind)[1].file_of(kind)


def _kinds() -> Iterator[str]:
    return (kind for table in _TABLES.values() for kind in table)


def _table_of(kind: str) -> tuple[str, Registry[Any]]:
    tables = sorted(_TABLES.items(), key=lambda pair: not kind.startswith(pair[0]))
    for prefix, table in tables:
        if kind in table:
            return prefix, table
    cause = unknown("attack", kind, _kinds())
    raise SettingError(f"{cause} (an attack of your own needs --plugin)", "kind")


def _attack_of_its_kind(block: Any, info: ValidationInfo) -> Attack:
    if isinstance(block, Attack):
        # By name, since loading a plug-in again makes its classes anew.
        if (name := attack_class(block.kind).__name__) != type(block).__name__:
            raise SettingError(f"{block.kind} is a {name}, not a {type(block).__name__}", "kind")
        return block
    if not isinstance(block, dict):
        raise SettingError("expected a block, such as {kind: can.dos, target: car/0}")
    if "kind" not in block:
        raise SettingError("the key 'kind' is missing; `list` shows the kinds of attack")
    kind = str(block["kind"])
    validate = Method(_table_of(kind)[1], kind, attack_class(kind).model_validate)
    return validate(block, context=info.context, settings_may_fail=True)


AnyAttack = Annotated[Attack, PlainValidator(_attack_of_its_kind), SerializeAsAny()]
