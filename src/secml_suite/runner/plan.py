"""From overrides to checked jobs. Every mistake in a config is found here, before any work starts."""

import itertools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_type_hints

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from pydantic import Field

from secml_suite.errors import UserError
from secml_suite.files import bundled
from secml_suite.results import Results
from secml_suite.settings import Scale, Settings, flatten, imported, parse, spell

MAX_JOBS = 10_000

OmegaConf.register_new_resolver(
    "by_scale", lambda *values, _root_: values[get_args(Scale).index(_root_.scale)], replace=True
)
OmegaConf.register_new_resolver(
    "with_file", lambda recorded, simulated, _root_: recorded if _root_.data.path else simulated, replace=True
)
OmegaConf.register_new_resolver("ceil_div", lambda total, part: -(-total // max(part, 1)), replace=True)


class Common(Settings):
    scale: Scale
    seed: Annotated[int, Field(ge=0)]
    store: str
    force: bool


class Job(Settings):
    experiment: str
    common: Common
    target: str
    values: dict[str, Any]
    """The study's resolved config."""
    choices: dict[str, str]
    """The option of each config group."""
    settings: dict[str, Any]
    """What differs from the defaults."""

    @property
    def name(self) -> str:
        return " ".join([self.experiment, *(f"{key}={spell(value)}" for key, value in self.settings.items())])

    def study(self) -> tuple[Callable[..., Results], Settings]:
        """The study's function, and its config in the type that its first parameter names."""
        function = imported(self.target)
        kind = next(iter(get_type_hints(function).values()), None)
        if not (isinstance(kind, type) and issubclass(kind, Settings)):
            raise UserError(f"_target_={self.target} must be a function whose first parameter is typed as Settings")
        return function, parse(kind, self.values)


class Outcome(Settings):
    status: Literal["finished", "reused", "failed", "died"]
    detail: str
    """The run's id, or the cause of the failure."""


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


@cache
def _foreign(file: Path, study: str) -> bool:
    home = re.compile(r"secml_suite\.studies\.(\w+)")
    own, named = home.match(study), file.is_file() and home.search(file.read_text(encoding="utf-8"))
    return bool(own and named and own[1] != named[1])


class Planner:
    """Use within `planner()`."""

    def __init__(self, config_dir: Path | None) -> None:
        self.loader = GlobalHydra.instance().config_loader()
        if config_dir:
            self.loader.get_search_path().prepend("user", f"file://{config_dir.absolute()}", anchor="schema")
            self.loader.repository.initialize_sources(self.loader.get_search_path())  # type: ignore[attr-defined]
        self.parser = OverridesParser.create(self.loader)
        self._composed: dict[tuple[str, ...], DictConfig] = {}

    def options(self, group: str) -> list[str]:
        return self.loader.get_group_options(group)

    def parse(self, text: str) -> Override:
        """Hydra's grammar wants quotes around accents and the like, which shells remove. This puts them back."""
        key, equals, value = text.partition("=")
        spellings = [text]
        if equals and not value.startswith(("[", "{")):
            spellings.append(f"{key}={','.join(map(_quoted, value.split(',')))}")
        for spelling in spellings:
            try:
                override = self.parser.parse_overrides([spelling])[0]
            except HydraException:
                continue
            if equals or override.is_delete():
                return override
        raise UserError(f"cannot read {text!r}: write key=value, key=[a,b] for a list, or key=a,b with -m")

    def literal(self, key: str, text: str) -> Override:
        return self.parse(f"{key}={_quoted(text)}")

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        return compose("config", list(overrides), return_hydra_config=True)

    def launcher_config(self, overrides: Sequence[str], folder: Path) -> DictConfig:
        """Hydra's own config, for a launcher whose logs go to `folder`."""
        return compose("launcher", [*overrides, f"hydra.sweep.dir={_quoted(str(folder))}"], return_hydra_config=True)

    def _defaults(self, overrides: Sequence[str]) -> DictConfig:
        key = tuple(overrides)
        if key not in self._composed:
            self._composed[key] = self.compose(overrides)
        return self._composed[key]

    def expand(self, overrides: Sequence[Override]) -> list[list[Override]]:
        """Each combination of the swept values."""
        axes = []
        for override in overrides:
            if not override.is_sweep_override():
                axes.append([override])
                continue
            if not override.is_discrete_sweep():
                raise UserError(f"{override.input_line}: sweep over a list a,b,c or a range(start,stop,step)")
            values = itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1)
            axes.append([self.parse(f"{override.get_key_element()}={value}") for value in values])
        grid = list(itertools.islice(itertools.product(*axes), MAX_JOBS + 1))
        if not 0 < len(grid) <= MAX_JOBS:
            raise UserError(f"a sweep must have between 1 and {MAX_JOBS:,} jobs")
        return [list(point) for point in grid]

    def check_choice(self, group: str, option: Any, study: str = "") -> None:
        """Another built-in study's models are no options for the built-in `study`."""
        options = [
            each for each in self.options(group) if not _foreign(bundled("conf") / group / f"{each}.yaml", study)
        ]
        if option not in options:
            problem = f"{group} needs a value" if option is None else f"{group}={spell(option)} is unknown"
            raise UserError(f"{problem}: it accepts {', '.join(options)}")

    def job(self, overrides: Sequence[Override]) -> Job:
        last = {override.key_or_group: override for override in overrides}
        self.check_choice("experiment", last["experiment"].value() if "experiment" in last else None)
        experiment = last.pop("experiment").value()
        standard = self._defaults([f"experiment={experiment}"])
        groups = {k: v for k, v in standard.hydra.runtime.choices.items() if "/" not in k and k != "experiment"}
        if any("@experiment." in key for key in groups):
            raise UserError(f"experiment/{experiment}.yaml must start with the line `# @package _global_`")
        choices: dict[str, Any] = groups | {key: last.pop(key).value() for key in groups if key in last}
        for group, option in choices.items():
            self.check_choice(group, option, str(standard.get("_target_")))
        scale = last.pop("scale").value() if "scale" in last else standard.scale
        if scale not in get_args(Scale):
            raise UserError(f"scale={spell(scale)} is unknown: it accepts {', '.join(get_args(Scale))}")
        base = [f"{key}={value}" for key, value in {"experiment": experiment, **choices, "scale": scale}.items()]

        defaults = _plain(self._defaults(base), resolve=False)
        for override in last.values():
            if not (override.is_add() or override.is_force_add()):
                _check_key(override.key_or_group, defaults)
        values = _plain(self.compose([*base, *(override.input_line or "" for override in last.values())]))

        if "model._target_" in last and not str(values["model"]["_target_"]).startswith("secml_suite."):
            # The built-in model's arguments are not those of the user's own.
            values["model"] = {key: value for key, value in values["model"].items() if f"model.{key}" in last}

        before, after = flatten(_plain(self._defaults(base), strict=False)), flatten(values)
        if "data.path" in last:  # on which other defaults depend
            with_file = self._defaults([*base, last["data.path"].input_line or ""])
            before = flatten(_plain(with_file, strict=False)) | {"data.path": before.get("data.path")}
        settings = {key: option for key, option in choices.items() if option != groups[key]}
        settings |= {"scale": scale} if scale != standard.scale else {}
        settings |= {
            key: value
            for key, value in after.items()
            if key not in ("store", "force")
            and value != before.get(key, ...)
            and any(f"{key}.".startswith(f"{typed}.") for typed in last)
        }
        common = {key: values.pop(key, None) for key in Common.model_fields}
        common["store"] = str(Path(str(common["store"] or "runs")).expanduser().absolute())
        target = str(values.pop("_target_", ""))
        job = Job(
            experiment=str(experiment),
            common=parse(Common, common),
            target=target,
            values=values,
            choices=choices,
            settings=settings,
        )
        job.study()
        return job


def _plain(config: DictConfig, *, resolve: bool = True, strict: bool = True) -> dict[str, Any]:
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    return OmegaConf.to_container(own, resolve=resolve, throw_on_missing=resolve and strict)  # type: ignore[return-value]


def _check_key(key: str, values: Any) -> None:
    parts = key.split(".")
    for depth, part in enumerate(parts):
        if isinstance(values, list):
            return
        parent = ".".join(parts[:depth]) or "this experiment"
        if not isinstance(values, dict):
            raise UserError(f"unknown key {key}: {parent} takes a value, and has no keys")
        if part not in values:
            raise UserError(f"unknown key {key}: {parent} accepts {', '.join(values)}")
        values = values[part]


@contextmanager
def planner(config_dir: Path | None = None) -> Iterator[Planner]:
    """Hydra on our configs and the user's, with its errors cut to one line."""
    if config_dir is not None and not config_dir.is_dir():
        raise UserError(f"--config-dir {config_dir} is not a folder")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # for the user's own modules; last, so that they hide no package
    with initialize_config_dir(str(bundled("conf")), version_base="1.3"):
        try:
            yield Planner(config_dir)
        except MissingMandatoryValue as error:
            raise UserError(f"{error.full_key} needs a value") from None
        except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
            cause = f" {error.__cause__}" if error.__cause__ else ""
            raise UserError(" ".join(f"{error}{cause}".split())[:400]) from None
