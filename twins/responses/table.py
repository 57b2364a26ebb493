"""What a response is, the table of them, and how a scenario names one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

from pydantic import PlainValidator, SerializeAsAny, ValidationInfo

from foundation.errors import SettingError, unknown
from foundation.plugins import Registry
from foundation.settings import PluginSettings
from twins.detection.alarms import Alarms
from twins.responses.actions import Action

REPORT = "report"
"""The response that every vehicle has."""


class ResponseSettings(PluginSettings):
    kind: str
    """`report`, or a plug-in's response, which has keys of its own. A bare name stands for it."""


class Response(ABC):
    """Turns the alarms of some vehicles into their actions. It may remember what it likes."""

    Settings: ClassVar[type[ResponseSettings]] = ResponseSettings

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def respond(self, alarms: Alarms) -> Iterable[Action]:
        """Called at the end of every tick, with or without alarms."""


RESPONSES: Registry[type[Response]] = Registry(
    "RESPONSES", "response", {REPORT: "twins.responses.reporting:Reporting"}, Response
)


def settings_of(kind: str) -> type[ResponseSettings]:
    settings = RESPONSES[kind].Settings
    if not (isinstance(settings, type) and issubclass(settings, ResponseSettings)):
        raise RESPONSES.plugin(kind).fault("must derive its `Settings` from ResponseSettings")
    return settings


def _response_of_its_kind(block: Any, info: ValidationInfo) -> ResponseSettings:
    if isinstance(block, ResponseSettings):
        return block
    block = {"kind": block} if isinstance(block, str) else block
    if not isinstance(block, dict) or "kind" not in block:
        raise SettingError("expected a response's name, or a block with the key 'kind'")
    if (kind := str(block["kind"])) not in RESPONSES:
        raise SettingError(
            f"{unknown('response', kind, RESPONSES)} (one of your own needs --plugin)"
        )
    return settings_of(kind).model_validate(block, context=info.context)


AnyResponse = Annotated[
    ResponseSettings,
    PlainValidator(_response_of_its_kind),
    SerializeAsAny(),
]
