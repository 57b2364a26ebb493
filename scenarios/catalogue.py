"""The names of everything that is bundled, or that a plug-in has added."""

from accelerators.settings import DEVICES
from foundation.documents import Document
from foundation.settings import bundled_names
from scenarios.attacks import all_attacks
from scenarios.sources import BUNDLED, SUFFIX
from scenarios.study_table import STUDIES
from sim.can.settings import CARS
from twins.beacon_ids.features.table import FEATURES
from twins.beacon_ids.networks import MODELS as NETWORKS
from twins.beacon_ids.settings import detector_names
from twins.can_ids import model as can_models
from twins.detection.detectors import BEACON_DETECTORS, CAN_DETECTORS
from twins.learning.strategies import STRATEGIES
from twins.responses.table import RESPONSES


def described_scenarios() -> dict[str, str]:
    return {
        name: str(Document.read(BUNDLED / f"{name}{SUFFIX}").data.get("description", ""))
        for name in bundled_names(BUNDLED, SUFFIX)
    }


def bundled_things() -> dict[str, list[str]]:
    return {
        "cars": bundled_names(CARS, ".dbc"),
        "can_detectors": [*bundled_names(can_models.MODELS, can_models.SUFFIX), *CAN_DETECTORS],
        "beacon_detectors": list(dict.fromkeys([*detector_names(), *BEACON_DETECTORS])),
        "beacon_features": list(FEATURES),
        "responses": list(RESPONSES),
        "accelerators": bundled_names(DEVICES, ".yaml"),
        "learning_models": list(NETWORKS),
        "strategies": list(STRATEGIES),
        "attacks": list(all_attacks()),
        "studies": list(STUDIES),
    }
