"""What watches a vehicle's CAN bus."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from foundation.settings import Settings, bundled_names, bundled_or_file
from twins.detection import WINDOW
from twins.detection.detectors import CAN_DETECTORS

MODELS = Path(__file__).with_name("models")
MODEL_SUFFIX = ".safetensors"
CAN_DETECTORS.reserved.update(bundled_names(MODELS, MODEL_SUFFIX))


class MonitorSettings(Settings):
    detector: (
        Annotated[str, bundled_or_file("CAN detector", MODELS, MODEL_SUFFIX, CAN_DETECTORS)] | None
    ) = "sedan"
    """A bundled model, a model file, `rules` for the timing-and-whitelist baseline, a plug-in's
    detector, or null."""
    shift: Annotated[int, Field(ge=1, le=WINDOW, strict=True)] = WINDOW
    """Frames from one 48-frame window to the next. Less is quicker to notice, and more work."""
    any_car: bool = False
    """Run the model even on a car that it was not trained for, where it would otherwise be off."""
