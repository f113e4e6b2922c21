import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Option

from warmstart.cli.answers import ListFormat, print_answers
from warmstart.cli.opening import ModelPath, NewStore, OwnModel, Store, Where, open_model
from warmstart.cli.shared import Cluster, Threads
from warmstart.cli.terminal import tell, waiting
from warmstart.compute.threads import limited
from warmstart.errors import WarmstartError
from warmstart.models.registry import parse_assignments
from warmstart.pipeline.scoring import is_fallback
from warmstart.query import DEFAULT_LENGTH, Answer, Query, list_length
from warmstart.rules import filters

_EVIDENCE = ("friends", "history")
_UNUSABLE = (
    "This is the list for anybody. A friend counts only with items and within the privacy settings, an item only if "
    "enough people have it, and neither if the model does not use them."
)


def _ids(flag: str, meaning: str) -> Any:
    return Option(flag, metavar="ID", help=f"{meaning}; repeatable.")


def recommend(
    path: ModelPath,
    user: Annotated[str | None, Option(metavar="ID", help="Someone from the training data or the store.")] = None,
    friends: Annotated[list[str] | None, _ids("--friend", "A user whom this person knows")] = None,
    history: Annotated[list[str] | None, _ids("--history", "An item that this person has, the oldest first")] = None,
    dislikes: Annotated[list[str] | None, _ids("--dislike", "An item that this person dislikes")] = None,
    profile: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An attribute of this person; repeatable.")
    ] = None,
    interests: Annotated[
        list[str] | None, Option("--interest", metavar="[NAME=]VALUE", help="A value or words they like; repeatable.")
    ] = None,
    exclude: Annotated[list[str] | None, _ids("--exclude", "An item to leave out")] = None,
    candidates: Annotated[list[str] | None, _ids("--candidate", "Rank only these items")] = None,
    where: Where = None,
    boost: Annotated[
        list[str] | None, Option(metavar="BY:NAME=VALUE", help="Multiply the odds of the items that meet a --where.")
    ] = None,
    at_most: Annotated[
        list[str] | None, Option(metavar="NAME=N", help="How many listed items may share a value of this attribute.")
    ] = None,
    explore: Annotated[float, Option(help="The share of places for promising items that few have been shown.")] = 0.0,
    repeats: Annotated[bool, Option("--repeats", help="The person's own items may be listed too.")] = False,
    diversity: Annotated[float, Option(help="From 0 to 1: how far to prefer items unlike those above them.")] = 0.0,
    explain: Annotated[bool, Option("--explain", help="Say what links the person to each item.")] = False,
    queries: Annotated[str | None, Option(metavar="FILE", help="One JSON query a line; - is standard input.")] = None,
    all_users: Annotated[bool, Option("--all-users", help="Write every user's list to --out.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="For --all-users: a .csv or .parquet file.")] = None,
    n: Annotated[int, Option("-n", help="The length of a list, where a query does not give one.")] = DEFAULT_LENGTH,
    output: Annotated[ListFormat, Option("--format")] = ListFormat.table,
    store: Store = None,
    new_store: NewStore = False,
    threads: Threads = None,
    cluster: Cluster = None,
    model: OwnModel = None,
) -> None:
    """Recommend items for one person, for a file of queries, or for all users."""
    list_length(n)
    single: dict[str, Any] = {"user": user, "friends": friends, "history": history, "dislikes": dislikes}
    single |= {"exclude": exclude, "candidates": candidates, "profile": _by_name(profile or [], "--profile")}
    single["interests"] = _by_name([each if "=" in each else f"={each}" for each in interests or []], "--interest")
    if queries is not None and any(single.values()):
        raise WarmstartError("--queries cannot be combined with the flags of a single query. Put them in the file.")
    controls: dict[str, Any] = {"where": filters(where), "repeats": repeats, "diversity": diversity}
    controls |= {"boost": [*map(_boost, boost or [])], "at_most": _caps(at_most or [])}
    Query.parse(controls)
    if all_users != (out is not None):
        raise WarmstartError("--all-users and --out go together. Other lists go to standard output: use > FILE.")
    if out is not None:
        if (
            user
            or friends
            or history
            or dislikes
            or profile
            or interests
            or queries
            or explain
            or explore
            or output != ListFormat.table
        ):
            raise WarmstartError(
                "--all-users takes no --user, --friend, --history, --dislike, --profile, --interest, --queries, "
                "--explain, --explore or --format."
            )
        open_model(path, model, store, new_store).recommend_all(
            out, n=n, exclude=exclude, candidates=candidates, threads=threads, cluster=cluster, **controls
        )
        tell(f"Wrote {out}.")
        return
    recommender = open_model(path, model, store, new_store)
    controls |= {"explain": explain, "explore": explore, "n": n}
    asked = [Query.parse(single | controls)] if queries is None else _read_queries(queries, controls)
    # A rule that does not fit the items must not leave half a result behind either.
    view = recommender.pipeline.view()
    for query in {repr((each.where, each.boost, each.at_most)): each for each in asked}.values():
        recommender.pipeline.resolve(query, view)
    columns = {"explained": any(each.explain for each in asked), "explored": any(each.explore for each in asked)}
    with nullcontext() if queries is None and threads is None else limited(threads):
        answers = recommender.recommend_many(cast(list[Any], asked), cluster=cluster)
        if queries is None:
            with waiting("answering"):
                (answer,) = answers
            _advise(single, answer)
            print_answers([answer], output, numbered=False, **columns)
        else:
            print_answers(answers, output, numbered=True, **columns)


def _by_name(texts: list[str], flag: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, sign, value in (text.partition("=") for text in texts):
        if not sign:
            raise WarmstartError(f"{flag} takes NAME=VALUE, not {name!r}.")
        found.setdefault(name, []).append(value)
    return found


def _boost(text: str) -> dict[str, Any]:
    by, _, condition = text.partition(":")
    try:
        factor = float(by)
    except ValueError:
        raise WarmstartError(f"--boost takes a factor and a condition, such as 2:brand=own, not {text!r}.") from None
    return {"where": filters([condition], "--boost"), "by": factor}


def _caps(texts: list[str]) -> dict[str, int | str]:
    given = parse_assignments(texts, "--at-most")
    return {name: int(count) if count.isdecimal() and len(count) < 19 else count for name, count in given.items()}


def _advise(flags: dict[str, Any], answer: Answer) -> None:
    if any(
        "," in id_
        for key, ids in answer.unknown.items()
        if key not in {"user", "where", "boost", "profile"}
        for id_ in ids
    ):
        tell("A flag takes one ID, commas and all. Repeat it for several.", "yellow")
    elif is_fallback(answer.basis) and any(flags[key] and not answer.unknown[key] for key in _EVIDENCE):
        tell(_UNUSABLE, "yellow")


def _read_queries(source: str, defaults: dict[str, Any]) -> list[Query]:
    """Check the whole file first, so that a broken line never leaves half a result behind."""
    queries = []
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as file:
            lines = file.read().splitlines()
    except OSError as error:
        raise WarmstartError(f"cannot read the queries in {source}: {error.strerror}. Check the path.") from None
    for number, line in enumerate(lines, start=1):
        try:
            if text := line.decode("utf-8-sig").strip():
                queries.append(Query.parse(json.loads(text), defaults))
        except WarmstartError as error:
            raise WarmstartError(f"{source}, line {number}: {error}") from None
        except UnicodeDecodeError:
            raise WarmstartError(f"{source}, line {number}: this is not UTF-8 text. Save the file as UTF-8.") from None
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
            raise WarmstartError(
                f'{source}, line {number}: not valid JSON ({cause}). Write one query a line, like {{"user": "2"}}.'
            ) from None
    if not queries:
        raise WarmstartError(f"{source} holds no queries. Write one JSON query a line; {{}} asks for the popular list.")
    return queries
