"""The models of an experiment, each with the options that apply to it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

from warmstart.errors import WarmstartError, unknown_name
from warmstart.models.base import Config, Model
from warmstart.models.registry import ModelChoice, choose_model, find_model, split_options

Models: TypeAlias = str | type[Model] | Iterable[str | type[Model]]
Options: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class ModelSpec:
    """A model's options are the `tuned`, the `shared`, the inline ones and the `overrides`. The later overrule."""

    model: str | type[Model]
    """This is a name, perhaps with inline options (`mf:dim=8`), or a class."""
    tuned: Options = field(default_factory=dict)
    shared: Options = field(default_factory=dict)
    """These are given for all the models of an experiment, so those that this model lacks are ignored."""
    overrides: Options = field(default_factory=dict)
    """A study varies these. They are not in the label, so a variant keeps the options tuned for its model."""

    @property
    def label(self) -> str:
        return self.model if isinstance(self.model, str) else f"{self.model.__module__}:{self.model.__qualname__}"

    @cached_property
    def model_type(self) -> type[Model]:
        return find_model(split_options(self.model)[0] if isinstance(self.model, str) else self.model)

    @property
    def options(self) -> dict[str, Any]:
        """These are the options that were set, without the defaults."""
        own = {key: value for key, value in self.shared.items() if key in self.model_type.config_type.model_fields}
        return {**self.tuned, **own, **split_options(self.label)[1], **self.overrides}

    @cached_property
    def choice(self) -> ModelChoice:
        return choose_model(self.model_type, self.options)

    @property
    def all_options(self) -> dict[str, Any]:
        """These include the defaults, and are JSON values."""
        return self.choice.config.model_dump(mode="json")

    def with_options(self, **overrides: Any) -> Self:
        return replace(self, overrides={**self.overrides, **overrides})

    def __getstate__(self) -> dict[str, Any]:
        """A worker is sent the class, because it may be unable to import the name."""
        return vars(self) | {"model_type": self.model_type}

    def __str__(self) -> str:
        name, inline = split_options(self.label)
        options = ",".join(f"{key}={value}" for key, value in {**inline, **self.overrides}.items())
        return f"{name}:{options}" if self.overrides else self.label


def parse_models(models: Models, shared: Options, tuned: Mapping[str, Options] | None = None) -> list[ModelSpec]:
    """Check every model and every option."""
    given = [models] if isinstance(models, str) or not isinstance(models, Iterable) else list(models)
    if not given:
        raise WarmstartError("no model was named. Name at least one from `warmstart models`.")
    specs = [_checked(ModelSpec(model, shared=shared), tuned or {}) for model in given]
    labels = [spec.label for spec in specs]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise WarmstartError(f"the model {repeated[0]!r} is named twice. Remove one, or give it other options.")
    known = {name for spec in specs for name in spec.model_type.config_type.model_fields}
    for name in shared:
        if name in ("seed", "device"):
            Config.parse({name: shared[name]})
        if name not in known:
            raise WarmstartError(f"none of these models has that option: {unknown_name('option', str(name), known)}")
    return specs


def tuned_for(label: str, tuned: Mapping[str, Options]) -> Options | None:
    """Return the options that were tuned for this very text, or else for the bare name."""
    return tuned.get(label, tuned.get(split_options(label)[0]))


def _checked(spec: ModelSpec, tuned: Mapping[str, Options]) -> ModelSpec:
    # Reading these properties raises the errors: first for an unknown model, and then for its options.
    _ = spec.model_type
    spec = replace(spec, tuned=tuned_for(spec.label, tuned) or {})
    try:
        _ = spec.choice
    except WarmstartError as error:
        raise WarmstartError(f"{spec.label}: {error}") from None
    return spec
