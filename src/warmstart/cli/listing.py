"""Accept `--model a b`, which Typer knows only as `--model a --model b`."""

import os.path
from typing import Any

from typer.core import TyperCommand

from warmstart.models.registry import MODELS


class ListingCommand(TyperCommand):
    """An option whose placeholder ends in `...` takes the words after it, up to a flag or an existing path."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        listing = {flag for option in self.params if (option.metavar or "").endswith("...") for flag in option.opts}
        spread: list[str] = []
        flag = None
        for word in args:
            if word.startswith("-"):
                flag = word.partition("=")[0]
            elif flag in listing and spread[-1] != flag:
                if word in MODELS or not os.path.exists(word):  # noqa: PTH110 (Path raises on a very long word)
                    spread.append(flag)
                else:
                    flag = None
            spread.append(word)
        return super().parse_args(ctx, spread)
