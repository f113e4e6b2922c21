import json
from collections.abc import Mapping
from enum import StrEnum
from inspect import getdoc
from typing import Annotated, Any, get_args

from typer import Argument, Option

from warmstart.cli.opening import ModelPath
from warmstart.cli.terminal import print_table
from warmstart.models.base import Model
from warmstart.models.registry import DEFAULT_MODEL, MODELS, find_model
from warmstart.persistence import modelfile
from warmstart.text import format_table
from warmstart.training.run import StageReport


class Format(StrEnum):
    table = "table"
    json = "json"


def models(name: Annotated[str | None, Argument(help="Show this model's options.")] = None) -> None:
    """List the models, or one model's options."""
    if name is None:
        rows = []
        for known in MODELS:
            model = find_model(known)
            label = f"{known} (default)" if known == DEFAULT_MODEL else known
            rows.append((label, ", ".join(model.uses) or "-", "yes" if model.social else "no", _summary(model)))
        print_table(("model", "can use", "social", "what it is"), rows)
    elif options := find_model(name).config_type.model_fields:
        print(f"{_summary(find_model(name))}\n")
        print_table(
            ("option", "default", "choices", "meaning"),
            [
                (key, field.default, " ".join(map(str, get_args(field.annotation))), field.description or "")
                for key, field in options.items()
            ],
        )
    else:
        print(f"{name} has no options.")


def _summary(model: type[Model]) -> str:
    return (getdoc(model) or "").partition("\n")[0]


def labelled(name: str) -> str:
    """A model's name for people. Only built-in models are looked up, since a file may name any code."""
    return f"{name} (a reconstruction)" if name in MODELS and find_model(name).reconstruction else name


def inspect(path: ModelPath, output: Annotated[Format, Option("--format")] = Format.table) -> None:
    """Check a model file, and show what it holds and how it was trained."""
    manifest, _ = modelfile.read_model(path)
    if output == Format.json:
        print(json.dumps(manifest, indent=2))
        return
    rows = [
        ("model", labelled(manifest["model"])),
        ("model_id", manifest["model_id"]),
        ("can use", ", ".join(manifest["uses"]) or "-"),
        ("file", f"format {manifest['format_version']}, written by warmstart {manifest['written_by']}, checksum good"),
        *((name, value if isinstance(value, bool) else f"{value:,}") for name, value in manifest["data"].items()),
        *([("added items", f"{added:,}")] if (added := manifest["added_items"]) else []),
        *([("attributes", ", ".join(names))] if (names := manifest["attributes"]) else []),
        *([("user attributes", ", ".join(names))] if (names := manifest.get("user_attributes")) else []),
        ("privacy", privacy_line(manifest)),
        *([("store revision", revision)] if (revision := manifest["store_revision"]) is not None else []),
        ("seed", manifest["seed"]),
        *(("option", f"{name}={value}") for name, value in manifest["options"].items()),
        *(("training", line) for line in stage_lines(manifest)),
    ]
    print_table(("property", "value"), rows)
    for line in held_out_lines(manifest):
        print(line)


def privacy_line(description: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in description["privacy"].items())


def held_out_lines(description: Mapping[str, Any]) -> list[str]:
    if not (results := description["held_out"]):
        return []
    is_forward = results[0].get("trending_ndcg") is not None
    columns = (
        {description["model"]: "ndcg"} | {"trending": "trending_ndcg"} if is_forward else {description["model"]: "ndcg"}
    )
    columns["popularity"] = "popularity_ndcg"
    rows = [
        (each["kind"], f"{each['queries']:,}", *(f"{each[key]:.4f}" for key in columns.values())) for each in results
    ]
    table = format_table(("the query names", "queries", *columns), rows)
    whom = "forward in time, in the log's latest period" if is_forward else "for held-out users"
    return [f"NDCG@10 over all items, {whom}:", *table.splitlines()]


def stage_lines(description: Mapping[str, Any]) -> list[str]:
    return [str(StageReport(**stage)) for stage in description["training"]]
