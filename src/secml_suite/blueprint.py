"""Models as data: a blueprint names a class and its arguments, so a stored model holds no code."""

import inspect
import json
import sys
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import safetensors.torch
from pydantic import AfterValidator, create_model
from torch import nn

from secml_suite.errors import UserError
from secml_suite.settings import Settings, imported, parse

Blueprint = dict[str, Any]
"""`_target_`, the dotted name of an `nn.Module` class, and its arguments, which may be blueprints too."""

FORMAT = 1
FROM_DATA = ("input_shape", "num_classes")


def blueprint_of(kind: type[nn.Module], **arguments: Any) -> Blueprint:
    return {"_target_": f"{kind.__module__}.{kind.__qualname__}", **arguments}


def home_of(target: str) -> str:
    """The module of `module.Name` or `module:Name`."""
    return target.partition(":")[0] if ":" in target else target.rpartition(".")[0]


def _module_class(target: str) -> type[nn.Module]:
    kind = imported(target)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise UserError(f"_target_={target} must name a torch.nn.Module class")
    return kind


def checked(key: str) -> AfterValidator:
    """Checks the config at `key` against the signature of the class that it names."""

    def check(values: Blueprint) -> Blueprint:
        kind = _module_class(str(values.get("_target_")))
        parameters = inspect.signature(kind).parameters.values()
        arguments = {name: value for name, value in values.items() if name != "_target_"}
        if not kind.__module__.startswith("secml_suite."):
            try:
                inspect.signature(kind).bind(**{p.name: None for p in parameters if p.name in FROM_DATA} | arguments)
            except TypeError as error:
                raise UserError(f"{values['_target_']}: {error}") from None
        else:
            hints = get_type_hints(kind.__init__, include_extras=True)
            fields: dict[str, Any] = {
                p.name: (hints[p.name], ... if p.default is p.empty else p.default)
                for p in parameters
                if p.name not in FROM_DATA
            }
            parse(create_model(kind.__name__, __base__=Settings, **fields), arguments, key)
        return values

    return AfterValidator(check)


ModelConfig = Annotated[Blueprint, checked("model")]


def sized(blueprint: Blueprint, input_shape: list[int], num_classes: int) -> Blueprint:
    """`blueprint` with `input_shape` and `num_classes`, for a class that takes them."""
    wanted = inspect.signature(_module_class(blueprint["_target_"])).parameters
    known = zip(FROM_DATA, (input_shape, num_classes), strict=True)
    return blueprint | {name: value for name, value in known if name in wanted}


def build(blueprint: Blueprint, *, stored: bool = False) -> nn.Module:
    """A new, untrained model that remembers its blueprint."""
    target = blueprint["_target_"]
    home = home_of(target)
    if stored and not (home.startswith("secml_suite.") or home in sys.modules):
        raise UserError(
            f"this model is a {target}, and loading a file imports no code: "
            f"import {home} first (predict: --import {home})"
        )
    arguments = {
        name: build(value, stored=stored) if isinstance(value, dict) and "_target_" in value else value
        for name, value in blueprint.items()
        if name != "_target_"
    }
    model = _module_class(target)(**arguments)
    vars(model)["blueprint"] = blueprint
    return model


def save(model: nn.Module, classes: tuple[str, ...], folder: Path) -> None:
    description = {"format": FORMAT, "classes": classes, "blueprint": model.blueprint}
    (folder / "model.json").write_text(json.dumps(description, indent=1), encoding="utf-8")
    weights = {name: value.cpu().contiguous().clone() for name, value in model.state_dict().items()}
    (folder / "model.safetensors").write_bytes(safetensors.torch.save(weights))


def load(description_file: Path, weights_file: Path) -> nn.Module:
    description = json.loads(description_file.read_text(encoding="utf-8"))
    if description["format"] > FORMAT:
        raise UserError(f"{description_file} was written by a later secml-suite: upgrade to read it")
    model = build(description["blueprint"], stored=True)
    try:
        model.load_state_dict(safetensors.torch.load_file(weights_file))
    except safetensors.SafetensorError as error:
        raise UserError(f"{weights_file} is damaged ({error})") from None
    except RuntimeError:
        raise UserError(
            f"the weights in {weights_file} do not fit the model: its code has changed since the run"
        ) from None
    vars(model)["classes"] = list(description["classes"])
    return model.eval()
