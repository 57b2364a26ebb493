"""What a forged frame holds: one signal's value, or raw bytes."""

import re
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from foundation.errors import SettingError, under
from sim.can.attacks.base import CanAttack, raw_within
from sim.can.attacks.tactic import Action, Tactic, fitting_flags
from sim.can.car import Car, find_message, find_signal
from sim.can.frames import EXTENDED, REMOTE
from sim.can.j1939 import no_transport
from sim.can.lengths import FD_LENGTHS
from sim.can.settings import CanId
from sim.can.signals import Pattern


def _check_hex(text: Any) -> str:
    if not isinstance(text, str):
        raise SettingError('write the bytes in quotes, such as "01 45 60 ff"')
    if not re.fullmatch(r"\s*([0-9a-fA-FxX]{2}\s*)*", text) or re.match(r"\s*0x\S\S", text):
        raise SettingError(f'{text!r} is not pairs of hex digits, such as "01 45 XX ff"')
    if (length := len("".join(text.split())) // 2) not in FD_LENGTHS:
        lengths = ", ".join(map(str, FD_LENGTHS[9:]))
        raise SettingError(f"a frame holds up to 8 bytes, or {lengths} in CAN FD, not {length}")
    return text


HexBytes = Annotated[str, BeforeValidator(_check_hex)]


def parse_hex(text: str) -> tuple[Pattern, int]:
    """The bits that `text` sets, X being a digit that it leaves alone, and its length."""
    digits = "".join(text.split()).lower()
    mask = bytes.fromhex(re.sub("[^x]", "f", digits).replace("x", "0"))
    bits = bytes.fromhex(digits.replace("x", "0"))
    return Pattern(int.from_bytes(mask, "little"), int.from_bytes(bits, "little")), len(bits)


class Forgery(CanAttack):
    signal: str | None = None
    """The `Message.Signal` to forge. The rest of the frame is copied from the latest real one."""
    value: float | None = None
    """The signal's forged value, in the database's unit."""
    id: CanId | None = None
    """The ID to forge, with `data`."""
    data: HexBytes | None = None
    """The payload in hex. An X keeps that digit of the latest real frame."""
    valid_checksum: bool = True
    """Whether the attacker corrects the checksum of a frame with a forged signal."""

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        given = [key for key in ("signal", "value", "id", "data") if getattr(self, key) is not None]
        if given not in (["signal", "value"], ["id", "data"]):
            raise SettingError("give either `signal` and `value`, or `id` and `data`", *given[-1:])
        return self

    def forged(self, car: Car, action: Action) -> Tactic:
        if self.signal is not None and self.value is not None:
            return self._by_signal(car, action, self.signal, self.value)
        assert self.id is not None and self.data is not None
        pattern, length = parse_hex(self.data)
        base, flags = None, fitting_flags(self.id, length)
        with suppress(SettingError):  # An attacker may send an ID that the car does not know.
            known = [m for m in car.known_on(self.bus_in(car)) if not m.needs_transport]
            base = find_message(known, self.id)
            flags = base.flags & ~REMOTE | flags & ~EXTENDED
        beyond = Pattern((1 << 8 * max(length, base.length if base else 0)) - (1 << 8 * length))
        return Tactic(
            action, can_id=self.id, flags=flags, length=length, base=base, pattern=pattern | beyond
        )

    def _by_signal(self, car: Car, action: Action, name: str, value: float) -> Tactic:
        with under("signal"):
            message, signal = find_signal(car.known_on(self.bus_in(car)), name)
        if message.needs_transport:
            remedy = "forge a single frame with `id` and `data`"
            raise SettingError(f"{no_transport([message])}; {remedy}", "signal")
        with under("value"):
            raw = raw_within(signal, name, value)
        return Tactic(
            action,
            can_id=message.can_id,
            flags=message.flags,
            length=message.length,
            base=message,
            pattern=signal.pages[0],
            signal=signal,
            raw_value=raw,
            seals=self.valid_checksum and not message.has_checksum_in(signal),
        )

    @property
    def victim_key(self) -> str:
        return "id" if self.signal is None else "signal"
