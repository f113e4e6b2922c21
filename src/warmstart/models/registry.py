"""The registry maps names to models. A model's module is imported only when it is asked for."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from warmstart.errors import WarmstartError, require_extra, unknown_name
from warmstart.models.base import Config, Model

DEFAULT_MODEL = "ranker"
MODELS = {
    "random": "warmstart.models.classic.random:Random",
    "popularity": "warmstart.models.classic.popularity:Popularity",
    "trending": "warmstart.models.classic.trending:Trending",
    "markov": "warmstart.models.classic.markov:Markov",
    "recentknn": "warmstart.models.classic.recentknn:RecentKNN",
    "friends": "warmstart.models.classic.friends:Friends",
    "mf": "warmstart.models.neural.mf:MatrixFactorisation",
    "ials": "warmstart.models.classic.ials:IALS",
    "ease": "warmstart.models.classic.ease:EASE",
    "sbpr": "warmstart.models.neural.sbpr.model:SBPR",
    "userknn": "warmstart.models.classic.userknn:UserKNN",
    "itemknn": "warmstart.models.classic.itemknn:ItemKNN",
    "slim": "warmstart.models.classic.slim:SLIM",
    "ncf": "warmstart.models.neural.ncf.model:NCF",
    "ngcf": "warmstart.models.neural.ngcf.model:NGCF",
    "lightgcn": "warmstart.models.neural.lightgcn.model:LightGCN",
    "ultragcn": "warmstart.models.neural.ultragcn.model:UltraGCN",
    "sgl": "warmstart.models.neural.sgl.model:SGL",
    "vaecf": "warmstart.models.neural.vaecf.model:VAECF",
    "graphrec": "warmstart.models.neural.graphrec.model:GraphRec",
    "diffnetpp": "warmstart.models.neural.diffnetpp.model:DiffNetPP",
    "mpsr": "warmstart.models.neural.mpsr.model:MPSR",
    "mhcn": "warmstart.models.neural.mhcn.model:MHCN",
    "scdsr": "warmstart.models.neural.scdsr.model:SCDSR",
    "sgp": "warmstart.models.neural.sgp.model:SGP",
    "ptgnn": "warmstart.models.neural.ptgnn.model:PTGNN",
    "ranker": "warmstart.models.ranker.model:Ranker",
}


@dataclass(frozen=True)
class ModelChoice:
    name: str
    model_type: type[Model]
    config: Config

    def check_dependencies(self) -> None:
        if self.model_type.needs_torch:
            require_extra("neural", f"fitting {self.name}", "torch")


def choose_model(model: str | type[Model], options: dict[str, Any]) -> ModelChoice:
    """Resolve a model that is about to be fitted, and fail at once if its fit needs an extra that is missing."""
    choice = resolve_model(model, options)
    choice.check_dependencies()
    return choice


def resolve_model(model: str | type[Model], options: dict[str, Any]) -> ModelChoice:
    """Resolve `NAME`, `NAME:KEY=VALUE,...`, `package.module:Class` or a class. `options` overrule the inline ones."""
    if isinstance(model, str):
        model, inline = split_options(model)
        options = inline | options
    model_type = find_model(model)
    path = f"{model_type.__module__}:{model_type.__qualname__}"
    name = next((name for name, target in MODELS.items() if target == path), path)
    return ModelChoice(name, model_type, model_type.config_type.parse(options))


def split_options(text: str) -> tuple[str, dict[str, str]]:
    """`mf:dim=8` is the model `mf` with one option."""
    head, _, tail = text.rpartition(":")
    return (head, parse_assignments(tail.split(","), "a model's option")) if "=" in tail and head else (text, {})


def find_model(model: str | type[Model]) -> type[Model]:
    found: Any = model
    if isinstance(model, str):
        name, colon, _ = model.partition(":")
        if model not in MODELS and not colon:
            raise WarmstartError(unknown_name("model", model, MODELS))
        if colon and name in MODELS:
            raise WarmstartError(f"cannot read {model!r}. Write options as {name}:KEY=VALUE,KEY=VALUE.")
        try:
            found = pkgutil.resolve_name(MODELS.get(model, model))
        except (ImportError, AttributeError, ValueError) as error:
            raise WarmstartError(
                f"cannot import the model {model!r}: {error}. Install it, or set PYTHONPATH."
            ) from None
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise WarmstartError(f"{model!r} is not a model. Give a model's name, or a subclass of warmstart.extend.Model.")
    return found


def parse_assignments(assignments: list[str], what: str) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise WarmstartError(f"{what} is written KEY=VALUE, not {assignment!r}.")
        values[key.strip()] = value.strip()
    return values
