"""The base of every settings block, and the field types that name files."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from foundation.errors import SettingError, unknown
from foundation.limits import allowed_range

_OUT_OF_RANGE = ("greater_than", "greater_than_equal", "less_than", "less_than_equal")


class Settings(BaseModel):
    """An immutable block that refuses unknown keys. Attribute docstrings describe its fields."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, block: Any) -> Any:
        if isinstance(block, dict):
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            for key in block:
                if key not in valid:
                    raise SettingError(unknown("key", key, valid), key)
        return block

    @model_validator(mode="wrap")
    @classmethod
    def _state_ranges(cls, block: Any, check: ModelWrapValidatorHandler[Self]) -> Self:
        """Pydantic would give one bound, and in base units: nanoseconds for a time."""
        try:
            return check(block)
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            if problem["type"] in _OUT_OF_RANGE:
                key = problem["loc"][0]
                fields = {field.alias or name: field for name, field in cls.model_fields.items()}
                if wanted := allowed_range(fields[str(key)]):
                    cause = f"must be {wanted}, but got {str(problem['input'])[:60]}"
                    raise SettingError(cause, key) from None
            raise


class PluginSettings(Settings):
    """A block whose defaults may be written as a scenario would, as in `hold: Duration = "2 s"`."""

    @model_validator(mode="before")
    @classmethod
    def _read_text_defaults(cls, block: Any) -> Any:
        texts = text_defaults(cls).items()
        defaults = {cls.model_fields[name].alias or name: text for name, text in texts}
        return defaults | block if isinstance(block, dict) else block


def text_defaults(model: type[BaseModel]) -> dict[str, Any]:
    """The defaults that are text, or lists and blocks with text in them."""

    def has_text(value: Any) -> bool:
        inner = value.values() if isinstance(value, dict) else value
        nested = isinstance(value, tuple | list | dict) and any(map(has_text, inner))
        return nested or isinstance(value, str)

    fields = model.model_fields.items()
    return {name: field.default for name, field in fields if has_text(field.default)}


def existing_file(path: Path, folder: Path = Path()) -> Path:
    """The absolute path of a file named relative to `folder`."""
    found = (folder / os.path.expanduser(path)).resolve()  # noqa: PTH111 (Path's raises for ~typo)
    if found.is_file():
        return found
    if found.is_dir():
        raise SettingError(f"{str(path)!r} is a folder, not a file")
    if not found.parent.is_dir():
        raise SettingError(f"unknown file {str(path)!r}: there is no folder {found.parent}")
    beside = (str(path.with_name(other.name)) for other in sorted(found.parent.iterdir()))
    raise SettingError(unknown("file", path, beside))


def bundled_names(folder: Path, suffix: str) -> list[str]:
    return sorted(path.stem for path in folder.glob(f"*{suffix}"))


def locate(name: str, what: str, folder: Path, suffix: str, beside: Path = Path()) -> Path:
    """The file behind `name`: a bare name is the one bundled in `folder`, all else is a path."""
    if not _is_bare(name):
        return existing_file(Path(name), beside)
    if name not in (names := bundled_names(folder, suffix)):
        raise _not_bundled(what, name, names, beside / f"{name}{suffix}")
    return folder / f"{name}{suffix}"


def bundled_or_file(
    what: str, folder: Path, suffix: str, built_in: Collection[str] = ()
) -> WrapValidator:
    """Validates a `str` field: it keeps a bundled or built-in name, and makes a path absolute."""

    def validate(written: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo) -> str:
        name: str = check(written)
        if not _is_bare(name):
            return str(_beside_document(written, check, info))
        refuse_unknown_name(name, what, folder, suffix, built_in, _folder_of(written, info))
        return name

    return WrapValidator(validate)


def one_of(what: str, names: Collection[str]) -> AfterValidator:
    """Validates a `str` field that names an entry of a table."""

    def validate(name: str) -> str:
        if name not in names:
            raise SettingError(unknown(what, name, names))
        return name

    return AfterValidator(validate)


def refuse_unknown_name(
    name: str,
    what: str,
    folder: Path,
    suffix: str,
    built_in: Collection[str],
    beside: Path = Path(),
) -> None:
    """A bare name must be bundled in `folder`, or be in a table."""
    bundled = bundled_names(folder, suffix)
    if _is_bare(name) and name not in bundled and name not in built_in:
        raise _not_bundled(what, name, [*bundled, *built_in], beside / f"{name}{suffix}")


def _is_bare(name: str) -> bool:
    return Path(name).name == name and not Path(name).suffix


def _not_bundled(what: str, name: str, names: list[str], namesake: Path) -> SettingError:
    if namesake.is_file():
        return SettingError(f"{name!r} is no bundled {what}; for your file, write {namesake.name}")
    return SettingError(unknown(f"bundled {what}", name, names))


def _folder_of(written: Any, info: ValidationInfo) -> Path:
    """Text from a base scenario or from --set carries a folder of its own."""
    return Path(getattr(written, "folder", (info.context or {}).get("folder", "")))


def _beside_document(
    written: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo
) -> Path:
    path = existing_file(Path(check(written)), _folder_of(written, info))
    (info.context or {}).get("files", set()).add(path)
    return path


InputFile = Annotated[Path, WrapValidator(_beside_document)]
Fraction = Annotated[float, Field(ge=0, le=1)]
