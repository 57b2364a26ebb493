"""A DBC's attributes, and what they say of how a message is sent."""

import re
from typing import Any

from cantools.database import can as dbc

from foundation.streams import plain_name

# Each maker has its own words for send types. One that says neither leaves it to the cycle time.
_PERIODIC = re.compile(r"(?<!non)(?<!not)(?<!no)(?<!^a)(cycl|period|zykl)")
_ON_EVENTS = re.compile(
    r"event|spontan|trigger|change|write|request|demand|sporadic|once|ifactive|ereignis"
    r"|cycl|period|zykl|^(e|baf)$"
)
_ON_J1939 = ("j1939", "saej1939", "iso11783", "isobus", "nmea2000")


class Attributes:
    """Those of a message, signal, node or the database itself, with the database's defaults."""

    def __init__(self, database: dbc.Database, item: Any) -> None:
        self._definitions = database.dbc.attribute_definitions if database.dbc else {}
        self._own = item.dbc.attributes if item is not None and item.dbc else {}

    def __contains__(self, name: str) -> bool:
        """Whether the item states it itself."""
        return name in self._own

    def get(self, name: str, otherwise: Any = None) -> Any:
        """An enumeration gives its word. Empty text counts as not given."""
        if (definition := self._definitions.get(name)) is None:
            return otherwise
        value = self._own[name].value if name in self._own else definition.default_value
        words = definition.choices or []
        # A value is the word's number. A default is the word, or in some files its number too.
        if value not in words and str(value).isdecimal() and int(str(value)) < len(words):
            value = words[int(str(value))]
        return otherwise if value in (None, "") else value

    def is_on(self, name: str, otherwise: bool) -> bool:
        return plain_name(str(self.get(name, otherwise))) not in ("0", "00", "false", "no", "off")


def is_event(send_type: object) -> bool:
    """Whether a message of this send type keeps no cycle."""
    word = plain_name(str(send_type))
    return bool(_ON_EVENTS.search(word)) and not _PERIODIC.search(word)


def is_j1939(database: dbc.Database, message: dbc.Message) -> bool:
    """Whether it is a parameter group on classic CAN, by its own format or its network's."""
    if not message.is_extended_frame or message.is_fd:
        return False
    if message.protocol == "j1939" or "VFrameFormat" in Attributes(database, message):
        return message.protocol == "j1939"
    network = Attributes(database, database)
    return any(plain_name(str(network.get(n))) in _ON_J1939 for n in ("ProtocolType", "BusType"))
