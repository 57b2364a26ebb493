"""The names of everything that is bundled."""

from accelerators.settings import DEVICES
from foundation.documents import Document
from foundation.settings import bundled_names
from scenarios.attacks import all_attacks
from scenarios.sources import BUNDLED, SUFFIX
from scenarios.studies import STUDIES
from sim.can.settings import CARS
from twins.beacon_ids.networks import MODELS as NETWORKS
from twins.beacon_ids.settings import detector_names
from twins.can_ids import model as can_models
from twins.detection.detectors import RULES
from twins.learning.strategies import STRATEGIES


def described_scenarios() -> dict[str, str]:
    return {
        name: str(Document.read(BUNDLED / f"{name}{SUFFIX}").data.get("description", ""))
        for name in bundled_names(BUNDLED, SUFFIX)
    }


def bundled_things() -> dict[str, list[str]]:
    return {
        "cars": bundled_names(CARS, ".dbc"),
        "can_detectors": [*bundled_names(can_models.MODELS, can_models.SUFFIX), RULES],
        "beacon_detectors": detector_names(),
        "accelerators": bundled_names(DEVICES, ".yaml"),
        "learning_models": list(NETWORKS),
        "strategies": list(STRATEGIES),
        "attacks": list(all_attacks()),
        "studies": list(STUDIES),
    }
