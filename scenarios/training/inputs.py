"""Telling a scenario from data, among the arguments of `train` and `prune`."""

from collections.abc import Callable
from pathlib import Path


def is_scenario(text: str, is_data: Callable[[Path], bool]) -> bool:
    """A YAML file is one, and so is a bare name unless the command can read it as data."""
    path = Path(text)
    if path.name == text and not path.suffix:
        return not is_data(path)
    return path.suffix.lower() in (".yaml", ".yml")
