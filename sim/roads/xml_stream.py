"""Streams the elements of an XML file, gzipped or not, each knowing its line."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

from foundation.errors import InputError
from foundation.streams import DataFile

_CHUNK_BYTES = 1 << 16
_LARGEST_NUMBER = 1e10


@dataclass(slots=True)
class Element:
    tag: str
    attributes: Mapping[str, str]
    file: Path
    line: int

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.file, self.line)

    def text(self, name: str) -> str:
        if name not in self.attributes:
            raise self.error(f"<{self.tag}> has no {name!r}")
        return self.attributes[name]

    def number(self, name: str, default: float | None = None) -> float:
        if default is not None and name not in self.attributes:
            return default
        text = self.text(name)
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not abs(value) < _LARGEST_NUMBER:
            raise self.error(f"{name}={text!r} in <{self.tag}> is not a usable number")
        return value

    def seconds(self, name: str) -> float:
        """A SUMO time: seconds, or hours:minutes:seconds with optional days before."""
        parts = self.text(name).split(":")
        if len(parts) not in (3, 4):
            return self.number(name)
        return sum(
            Element(self.tag, {name: part}, self.file, self.line).number(name) * size
            for part, size in zip(reversed(parts), (1, 60, 3_600, 86_400), strict=False)
        )


def elements(path: Path) -> Iterator[Element]:
    """Every opening tag in order, the root first. Raises InputError if the file is damaged."""
    parser = expat.ParserCreate()
    batch: list[Element] = []

    def collect(tag: str, attributes: dict[str, str]) -> None:
        batch.append(Element(tag, attributes, path, parser.CurrentLineNumber))

    parser.StartElementHandler = collect
    try:
        with DataFile(path).open() as file:
            while chunk := file.read(_CHUNK_BYTES):
                parser.Parse(chunk)
                yield from batch
                batch.clear()
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        cause = f"not valid XML: {expat.ErrorString(error.code)}"
        raise InputError(cause, path, error.lineno) from None
    except (LookupError, ValueError) as error:  # an encoding that Expat lacks
        raise InputError(f"cannot be read: {error}", path) from None
    yield from batch
