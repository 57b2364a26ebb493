"""A trained CAN detector and its file. Needs neither torch nor Numba.

The verdict on a window is `normal` unless the coarse head alarms; then it is the fine stage's
best class, which may still be `normal`. A window left `normal` is `unknown` if that head fires.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.settings import locate
from twins.can_ids.encoding import MOST_CROWDED_GAPS, Encoding, Habits
from twins.can_ids.layers import (
    COARSE,
    FINE,
    LAYERS,
    TRUNK,
    Architecture,
    ClassLayer,
    FoldedLayer,
    Parameters,
    fold,
    fold_scores,
)
from twins.detection.model_files import Header, ModelFormat, Tensors

MODELS = Path(__file__).parent / "models"
SUFFIX = ".safetensors"
FORMAT = ModelFormat("CAN detector", "train can", kind="can-detector", version="1")
NORMAL = "normal"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class UnknownHead:
    """Fires when a window has more than `limit` set pixels under `masks`."""

    masks: NDArray[np.uint64]
    """One a plane: the columns that normal traffic all but never sets."""
    limit: int


@dataclass(frozen=True)
class CanModel:
    architecture: Architecture
    classes: tuple[str, ...]
    """The fine stage's outputs. The first is `normal`."""
    encoding: Encoding
    parameters: Parameters
    unknown: UnknownHead | None = None
    recipe: Mapping[str, Any] = field(default_factory=dict)
    """How it was made: the command, its settings and its data."""

    @property
    def verdicts(self) -> tuple[str, ...]:
        """The names of the verdict numbers: the classes, then `unknown` if it has that head."""
        return self.classes if self.unknown is None else (*self.classes, UNKNOWN)

    @cached_property
    def trunk(self) -> tuple[FoldedLayer, ...]:
        """Conv1 to Conv3, which both stages read."""
        return tuple(fold(name, self.architecture, self.parameters) for name in TRUNK)

    @cached_property
    def coarse(self) -> tuple[FoldedLayer, ...]:
        """FC2 and FC3. FC3 has one output, and +1 is an alarm."""
        return tuple(fold(name, self.architecture, self.parameters) for name in COARSE)

    @cached_property
    def fine(self) -> tuple[FoldedLayer, ...]:
        """Conv4 and Conv5."""
        return tuple(fold(name, self.architecture, self.parameters) for name in FINE[:-1])

    @cached_property
    def scores(self) -> ClassLayer:
        """FC1."""
        return fold_scores(self.parameters)

    def weight_count(self, layers: tuple[str, ...] = LAYERS) -> int:
        return sum(self.parameters[f"{name}.weight"].size for name in layers)


def save_model(model: CanModel, path: Path) -> None:
    encoding = model.encoding
    tensors: Tensors = {**model.parameters, "known_ids": encoding.known_ids}
    if encoding.habits is not None:
        tensors |= {f"habits.{name}": values for name, values in vars(encoding.habits).items()}
    if encoding.periods_ns is not None:
        tensors["periods_ns"] = encoding.periods_ns
    if model.unknown is not None:
        tensors["unknown.masks"] = model.unknown.masks
        tensors["unknown.limit"] = np.array([model.unknown.limit], np.int64)
    header = {
        "architecture": vars(model.architecture),
        "classes": model.classes,
        "encoding": {
            "digits": encoding.digits,
            "marked": encoding.marked,
            "crowded_gaps": encoding.crowded_gaps,
        },
        "recipe": dict(model.recipe),
    }
    FORMAT.write(path, header, tensors)


def load_model(name: str | Path) -> CanModel:
    """A bundled model by its bare name, or a file."""
    with FORMAT.reading(locate(str(name), FORMAT.what, MODELS, SUFFIX)) as (header, tensors):
        return _assemble(header, tensors)


def _assemble(header: Header, tensors: Tensors) -> CanModel:
    shape = header["architecture"]
    architecture = Architecture(**{**shape, "channels": tuple(shape["channels"])})
    classes = tuple(header["classes"])
    known_ids = tensors.pop("known_ids")
    habits = unknown = None
    if "habits.lowest" in tensors:
        habits = Habits(*(tensors.pop(f"habits.{column.name}") for column in fields(Habits)))
        limits = vars(habits).values()
        widths = {values.shape[1:] for values in limits if values.ndim > 1}
        if len(widths) != 1 or any(len(values) != len(known_ids) for values in limits):
            raise ValueError("its habits do not match its IDs")
    style = header["encoding"]
    encoding = Encoding(
        known_ids, habits=habits, periods_ns=tensors.pop("periods_ns", None), **style
    )
    if encoding.crowded_gaps not in range(2, MOST_CROWDED_GAPS + 1):
        raise ValueError(f"it cannot add up {encoding.crowded_gaps} gaps")
    if "unknown.masks" in tensors:
        masks = tensors.pop("unknown.masks").reshape(encoding.planes)
        unknown = UnknownHead(masks, int(tensors.pop("unknown.limit")[0]))
    # Kernels check no bounds, so every shape is checked here.
    for name, weights in architecture.weight_shapes(encoding.planes, len(classes)).items():
        for part, expected in ("weight", weights), ("norm", (4, weights[0])):
            values = tensors[f"{name}.{part}"]
            if values.shape != expected or not np.isfinite(values).all():
                raise ValueError(f"{name}.{part} should be finite and of shape {expected}")
        if tensors[f"{name}.weight"].dtype != np.int8 or (tensors[f"{name}.norm"][3] < 0).any():
            raise ValueError(f"{name} should have int8 weights and no negative variance")
    if encoding.periods_ns is not None and encoding.periods_ns.shape != known_ids.shape:
        raise ValueError("its periods do not match its IDs")
    if architecture.coarse_bits not in (1, 2, 4):
        raise ValueError(f"{architecture.coarse_bits} is no weight width")
    return CanModel(architecture, classes, encoding, tensors, unknown, header["recipe"])
