"""Write the pages beside this file from the code: `python docs/reference/generate.py`."""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import get_args

import typer

import warmstart as ws
from warmstart import extend
from warmstart.cli.app import app
from warmstart.data.tables import Tables
from warmstart.models.registry import MODELS, find_model

NOTICE = "Made from the code by `python docs/reference/generate.py`."
# A member whose docstring starts so is shared inside the package, and is no part of the interface.
INTERNAL = "Internal."


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def function(name: str, value) -> Iterator[str]:
    node = ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]
    node.args.args = [each for each in node.args.args if each.arg not in ("self", "cls")]
    inputs = [each.replace("=", " = ", 1) for each in re.split(r", (?=\*|\w+:)", ast.unparse(node.args))]
    listed = ", ".join(inputs) if len(inputs) < 5 else "\n" + "".join(f"    {each},\n" for each in inputs)
    signature = f"def {name}({listed}) -> {ast.unparse(node.returns)}: ...".replace("'", '"')
    signature = re.sub(r"\b[A-Z_]{4,}\b", lambda constant: json.dumps(value.__globals__[constant[0]]), signature)
    text, _, arguments = inspect.getdoc(value).partition("\nArgs:\n")
    yield f"```python\n{signature}\n```"
    yield text.strip()
    if parts := re.split(r"^    (\w+): ", arguments, flags=re.MULTILINE)[1:]:
        yield table(("Argument", "Meaning"), zip((f"`{each}`" for each in parts[::2]), parts[1::2], strict=True))


def members(kind: type) -> Iterator[str]:
    """Fields, with the text that follows each in the source; then properties; then methods."""
    # A base that is not exported has no entry of its own.
    classes = (Tables, kind) if kind is ws.Dataset else (kind,)
    body = [node for each in classes for node in ast.parse(inspect.getsource(each)).body[0].body]
    rows = [
        (field.target.id, ast.unparse(field.annotation), after.value.value if isinstance(after, ast.Expr) else "")
        for field, after in pairwise([*body, None])
        if isinstance(field, ast.AnnAssign) and not field.target.id.startswith("_")
    ]
    rows = [row for row in rows if not row[2].startswith(INTERNAL)]
    methods = []
    for node in body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            member = getattr(kind, node.name)
            if member.__doc__.startswith(INTERNAL):
                continue
            if isinstance(member, property | cached_property):
                rows.append((node.name, ast.unparse(node.returns), member.__doc__))
            else:
                methods += [f"#### `{kind.__name__}.{node.name}`", *function(node.name, member)]
    if rows:
        yield table(("Attribute", "Type", "Meaning"), ((f"`{name}`", f"`{type_}`", text) for name, type_, text in rows))
    yield from methods


def library() -> Iterator[str]:
    yield "# The library"
    yield f"These names are the public interface. All other names may change. {NOTICE}"
    yield "`Array` is a NumPy array, `Arrays` a dict of them by name, and `Sparse` a SciPy CSR array."
    for module in (ws, ws.datasets, extend):
        yield f"## `{module.__name__}`"
        exported = {name: getattr(module, name) for name in module.__all__}
        for name, value in sorted(exported.items(), key=lambda pair: inspect.isclass(pair[1])):
            if inspect.isclass(value):
                yield from (f"### `{name}`", inspect.getdoc(value), *members(value))
            elif inspect.isfunction(value):
                yield from (f"### `{name}`", *function(name, value))


def commands() -> Iterator[str]:
    yield "# The commands"
    yield f"Each also takes `--help`. {NOTICE}"
    for name, command in typer.main.get_command(app).commands.items():
        context = typer.Context(command)
        yield f"## `warmstart {' '.join([name, *command.collect_usage_pieces(context)])}`"
        yield inspect.cleandoc(command.help)
        parameters = sorted(command.params, key=lambda parameter: parameter.param_type_name != "argument")
        records = filter(None, (parameter.get_help_record(context) for parameter in parameters))
        yield table(("Argument or option", "Meaning"), ((f"`{flags}`", text) for flags, text in records))


def models() -> Iterator[str]:
    yield "# The models' options"
    yield f"Give them as `--set KEY=VALUE`, as `--model NAME:KEY=VALUE`, or as keywords of `fit`. {NOTICE}"
    for name in MODELS:
        model = find_model(name)
        yield from (f"## `{name}`", inspect.getdoc(model).partition("\n")[0])
        rows = [
            (
                f"`{key}`",
                f"`{field.default!r}`",
                ", ".join(map(str, get_args(field.annotation))),
                field.description or "",
            )
            for key, field in model.config_type.model_fields.items()
        ]
        yield table(("Option", "Default", "Choices", "Meaning"), rows) if rows else "It has no options."


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent
    return {folder / f"{page.__name__}.md": "\n\n".join(page()) + "\n" for page in (library, commands, models)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
