import re
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from warmstart.cli import (
    backup,
    compare,
    demo,
    describe,
    evaluate,
    fit,
    init,
    items,
    privacy,
    recommend,
    refit,
    report,
    serve,
    study,
    tune,
)
from warmstart.cli.listing import ListingCommand
from warmstart.errors import without_passwords
from warmstart.version import __version__

# A space in a password that is not quoted makes its end an extra argument.
_SPLIT_LOGIN = re.compile(r"\([^(]*@.*\)$", re.DOTALL)


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A complaint about the command line quotes the words at fault, which may be a store's URL."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(getattr(error, "message", None), str):
                error.message = _SPLIT_LOGIN.sub("(***)", without_passwords(error.message))  # type: ignore[attr-defined]
            raise


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    demo.demo,
    init.init,
    fit.fit,
    refit.refit,
    recommend.recommend,
    items.similar,
    items.starters,
    items.interests,
    items.add_items,
    privacy.privacy,
    serve.serve,
    report.report,
    report.rollback,
    compare.compare,
    backup.backup,
    backup.restore,
    evaluate.evaluate,
    tune.tune,
    study.study,
    describe.models,
    describe.inspect,
):
    app.command(cls=ListingCommand)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"warmstart {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Recommendations for people who have almost no history."""
