"""What all attacks share: whom they hit, and when."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, ValidationError

from foundation.errors import SettingError
from foundation.plugins import Plugin, PluginError, Registry
from foundation.settings import PluginSettings
from foundation.units import Duration


class Attack(PluginSettings):
    kind: str
    target: str
    """A group, or one vehicle as `group/index`."""
    share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The part of the target that is attacked, rounded, and at least one vehicle."""
    start: Duration = 0
    duration: Annotated[Duration, Field(gt=0)] | None = None
    """Left out, the attack lasts until the run ends."""

    @property
    @abstractmethod
    def label_name(self) -> str:
        """What files call the frames or messages of this attack."""

    @classmethod
    @abstractmethod
    def flaw(cls) -> str | None:
        """What keeps the class itself from being an attack, whatever its settings."""


AttackT = TypeVar("AttackT", bound=Attack, covariant=True)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Campaign(Generic[AttackT]):
    """An attack of the scenario, with its vehicles picked and its end cut to the run's."""

    index: int
    """Its place in the scenario's `attacks`."""
    attack: AttackT
    vehicles: tuple[int, ...]
    start_ns: int
    end_ns: int


class Method(Generic[Result]):
    """A method of an attack, called so that whatever goes wrong names the attack's own file."""

    def __init__(self, table: Registry[Any], kind: str, method: Callable[..., Result]) -> None:
        self._method, self._code = method, method.__code__
        self._plugin = Plugin(f"the attack {kind!r}", table.files.get(kind, self._code.co_filename))

    def __call__(self, *arguments: Any, settings_may_fail: bool = False, **keywords: Any) -> Result:
        """With `settings_may_fail`, a refused setting passes through, as the scenario's fault."""
        try:
            return self._method(*arguments, **keywords)
        except Exception as error:
            if settings_may_fail and isinstance(error, SettingError | ValidationError):
                raise
            with self._plugin.blamed(f"in {self._code.co_name}()"):
                raise

    def fault(self, cause: str) -> PluginError:
        """An error about what the method made, at the method's first line."""
        title, file, code = self._plugin.title, self._plugin.file, self._code
        line = code.co_firstlineno if code.co_filename == file else None
        return PluginError(f"{title} failed in {code.co_name}(): {cause}", file, line)
