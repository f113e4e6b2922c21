"""What content and attributes are worth to an item or a person with no history.

python benchmarks/cold_start.py items FOLDER       an item with 0, 1, 3 and 10 users
python benchmarks/cold_start.py newcomers FOLDER   a newcomer's profile, interests and first picks
python benchmarks/cold_start.py reasons FOLDER     the share of listed items that have no reason

FOLDER has interactions.tsv, and perhaps items.tsv, users.tsv and friends.tsv. Every row is a like, and times are not
used. With --lightfm, LightFM is tuned on the same features and shown beside the product. Design on --seed 1 and up.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from intervals import margin

import warmstart as ws
from warmstart.data.attributes import name_and_value
from warmstart.data.merging import listed_description
from warmstart.data.words import words_in

CUTOFF, MOST_ITEMS, MOST_USERS, PICKS, SCREEN = 10, 2000, 1500, 3, 30
AUDIENCES = 0, 1, 3, 10
DISCOUNTS = 1 / np.log2(np.arange(CUTOFF) + 2)


def read(folder: Path) -> dict[str, pd.DataFrame]:
    paths = {name: folder / f"{name}.tsv" for name in ("interactions", "items", "users", "friends")}
    options = {"sep": "\t", "dtype": str, "keep_default_na": False, "quoting": 3}
    tables = {name: pd.read_csv(path, **options) for name, path in paths.items() if path.exists()}
    rows = tables["interactions"]
    tables["interactions"] = (rows[rows.event != "cancel"] if "event" in rows else rows)[
        ["user", "item"]
    ].drop_duplicates()
    return tables


def fit(tables: dict[str, pd.DataFrame], args: argparse.Namespace, **changed: pd.DataFrame) -> ws.Recommender:
    return ws.fit(ws.Dataset.load(**tables | changed), **dict(each.split("=", 1) for each in args.set))


def ndcg(lists: list[list[str]], truths: list[set[str]]) -> np.ndarray:
    hits = [[item in truth for item in items] for items, truth in zip(lists, truths, strict=True)]
    return np.array([DISCOUNTS[: len(h)] @ h / DISCOUNTS[: len(t)].sum() for h, t in zip(hits, truths, strict=True)])


def ask(model: ws.Recommender, queries: list[dict]) -> list[list[str]]:
    return [[entry.item for entry in answer.items] for answer in model.recommend_many(queries, n=CUTOFF)]


def show(name: str, values: np.ndarray) -> None:
    print(f"  {name:44} {values.mean():.4f} ± {margin(values):.4f}", flush=True)


def items(tables: dict[str, pd.DataFrame], args: argparse.Namespace, rng: np.random.Generator) -> None:
    """A fifth of the items with over ten users are hidden. Every row is judged on their users beyond the first ten."""
    rows = tables["interactions"].sample(frac=1, random_state=rng)
    large = rows.item.value_counts().loc[lambda count: count > AUDIENCES[-1]].index.sort_values()
    cold = rng.permutation(large)[: min(MOST_ITEMS, len(large) // 5)].tolist()
    train, hidden = rows[~rows.item.isin(cold)], rows[rows.item.isin(cold)]
    hidden = hidden[hidden.user.isin(train.user)]
    ranks = hidden.groupby("item").cumcount()
    truths = hidden[ranks >= AUDIENCES[-1]].groupby("user").item.agg(set).sample(frac=1, random_state=rng)[:MOST_USERS]
    early = hidden[ranks < AUDIENCES[-1]].groupby("user").item.agg(list)
    queries = [{"user": user, "candidates": cold, "exclude": early.get(user, [])} for user in truths.index]
    print(f"{len(cold):,} items, {len(truths):,} users")
    model = fit(tables, args, interactions=train)
    for count in AUDIENCES:
        model.update(interactions=hidden[ranks < count].to_dict("records"))
        show(f"{count} users, by events", ndcg(ask(model, queries), list(truths)))
    for count in AUDIENCES[1:] * args.refit:
        refitted = fit(tables, args, interactions=pd.concat([train, hidden[ranks < count]]))
        show(f"{count} users, in the fit", ndcg(ask(refitted, queries), list(truths)))
    if args.lightfm:
        from lightfm_peer import for_cold_items

        show("LightFM, 0 users", ndcg(for_cold_items(model.fitted.data, queries, rng), list(truths)))


def newcomers(tables: dict[str, pd.DataFrame], args: argparse.Namespace, rng: np.random.Generator) -> None:
    """A fifth of the users are hidden. Each ticks and picks by one half of their items, and is judged on the other."""
    rows = tables["interactions"].sample(frac=1, random_state=rng)
    active = rows.user.value_counts().loc[lambda count: count >= 2 * PICKS].index.sort_values()
    people = rng.permutation(active)[: min(MOST_USERS, len(active) // 5)].tolist()
    own = rows[rows.user.isin(people)].groupby("user").item.agg(list)[people]
    known, truths = [each[::2] for each in own], [set(each[1::2]) for each in own]
    users = {"users": tables["users"][~tables["users"].user.isin(people)]} if "users" in tables else {}
    model = fit(tables, args, interactions=rows[~rows.user.isin(people)], **users)
    asks: dict[str, list[dict]] = {"nothing": [{}] * len(people)}
    if users:
        profiles = tables["users"].set_index("user").to_dict("index")
        asks["a profile"] = [{"profile": profiles.get(user, {})} for user in people]
    if offered := model.starter_interests(SCREEN):
        asks["three interests"] = [{"interests": each} for each in _ticked(offered, known, model.fitted.data)]
    for name, screen in (
        ("starter items", model.starter_items(SCREEN)),
        ("the popular list", model.recommend(n=SCREEN)),
    ):
        shown = [entry.item for entry in screen.items]
        picks = [[item for item in each if item in shown][:PICKS] for each in known]
        asks[f"three picks from {name} ({np.mean([*map(len, picks)]):.1f})"] = [{"history": each} for each in picks]
    if len(asks) > 3:
        asks["all but the popular list"] = [
            {k: v for each in parts for k, v in each.items()} for parts in zip(*[*asks.values()][:-1], strict=True)
        ]
    print(f"{len(people):,} users; screens of {SCREEN}")
    for name, queries in asks.items():
        whole = [query | {"exclude": each} for query, each in zip(queries, known, strict=True)]
        show(name, ndcg(ask(model, whole), truths))
        if name == "a profile" and args.lightfm:
            from lightfm_peer import for_profiles

            show("LightFM, a profile", ndcg(for_profiles(model.fitted.data, whole, rng), truths))


def _ticked(offered: dict[str, list[str]], known: list[list[str]], data: ws.Dataset) -> list[dict[str, list[str]]]:
    """A person ticks the offered values that their items have most, beyond everybody's share."""
    wanted = {(name, value) for name, values in offered.items() for value in values}

    def values_of(item: str) -> list[tuple[str, str]]:
        title, labels = listed_description(data.items.find(item), data)
        pairs = [*map(name_and_value, labels)]
        words = words_in(" ".join([title, *(value for _, value in pairs)]))
        return sorted(wanted & {*pairs, *(("words", word) for word in words)})

    counts = [Counter(value for item in each for value in values_of(item)) for each in known]
    usual, total, ticked = sum(counts, Counter()), sum(map(len, known)), []
    for own, each in zip(counts, known, strict=True):
        excess = {value: count - len(each) * usual[value] / total for value, count in own.items()}
        best = [value for value in sorted(excess, key=lambda value: -excess[value])[:PICKS] if excess[value] > 0]
        ticked.append({name: [value for other, value in best if other == name] for name, _ in best})
    return ticked


def reasons(tables: dict[str, pd.DataFrame], args: argparse.Namespace, rng: np.random.Generator) -> None:
    model, rows = fit(tables, args), tables["interactions"]
    users, named = (rng.choice(each, 300).tolist() for each in (rows.user.unique(), rows.item))
    kinds = {"one friend": "friends", "one item": "history", "a known user": "user"}
    for name, key in kinds.items():
        values = {"friends": [[user] for user in users], "history": [[item] for item in named], "user": users}[key]
        answers = model.recommend_many({key: value, "explain": True} for value in values)
        texts = [str(entry.reason) for answer in answers for entry in answer.items]
        general = np.mean([text in ("popular", "trending") for text in texts])
        print(f"  {name:14} no reason {texts.count('') / len(texts):.1%}, only popular or trending {general:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("items", "newcomers", "reasons"))
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--refit", action="store_true", help="also fit with the items' first users")
    parser.add_argument("--lightfm", action="store_true")
    args = parser.parse_args()
    for folder in args.folders:
        print(folder.name, end=": ")
        {"items": items, "newcomers": newcomers, "reasons": reasons}[args.what](
            read(folder), args, np.random.default_rng(args.seed)
        )


if __name__ == "__main__":
    main()
