"""Typed configs. Values live in conf/; the classes say only what each key accepts."""

import json
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from secml_suite.errors import UserError

Scale = Literal["smoke", "quick", "paper"]
Fraction = Annotated[float, Field(ge=0, le=1)]
Chance = Annotated[float, Field(gt=0, lt=1)]
DataPath = Annotated[Path, AfterValidator(Path.expanduser)]
"""A file or folder of input data. Its contents are part of a run's identity."""

M = TypeVar("M", bound=BaseModel)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def parse(kind: type[M], values: Mapping[str, Any], prefix: str = "") -> M:
    """Check `values` strictly, or raise one line that names the first wrong key and what it accepts."""
    try:
        return kind.model_validate_json(json.dumps(values, default=str), strict=True)
    except ValidationError as error:
        raise UserError(_explain(error.errors()[0], values, prefix)) from None


def _explain(error: Mapping[str, Any], values: Any, prefix: str) -> str:
    parts = [prefix] if prefix else []
    for part in error["loc"]:
        # pydantic's location also holds list positions and union tags, which are not keys.
        if isinstance(values, Mapping) and part in values:
            parts.append(part)
            values = values[part]
    if error["type"] == "missing":
        return f"{'.'.join([*parts, str(error['loc'][-1])])} needs a value"
    key = ".".join(parts)
    if error["type"] == "extra_forbidden":
        return f"unknown key {key}"
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    message = message.replace("a valid array", "a list, such as [a,b]")
    if isinstance(values, Mapping):
        return f"{key}: {message}" if key else message
    return f"{key}={spell(values)}: {message}"


def imported(target: str) -> Any:
    """The class or function that a config's `_target_` names."""
    try:
        return pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"_target_={target} cannot be imported ({error})") from None


def spell(value: Any) -> str:
    """A value as it is typed on the command line."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested values under their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat
