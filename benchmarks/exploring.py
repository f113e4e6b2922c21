"""How soon a good new item finds its audience among synthetic visitors, with and without `explore`.

python benchmarks/exploring.py

A synthetic community gets 20 new items with one and the same title, so that only feedback can tell them apart.
A visitor clicks the good one 30% of the time that it is shown, another new one 1%, and an old item 5%.
"""

import argparse
from copy import deepcopy

import numpy as np

import warmstart as ws

NEW, RATES, AUDIENCE, BATCH = 20, (0.3, 0.01, 0.05), 15, 20


def simulate(model: ws.Recommender, explore: float, visits: int, seed: int) -> tuple[float, int, int]:
    """Return the visit at which the good item has its audience, its users in the end, and all the clicks."""
    rng, users = np.random.default_rng(seed), list(model.fitted.data.users)
    new = [f"new{number} {seed}" for number in range(NEW)]
    model.update(items=[{"item": item, "title": "A Debut"} for item in new])
    reached, audience, clicks = np.inf, set(), 0
    for visit in range(0, visits, BATCH):
        asking, events = rng.choice(users, BATCH).tolist(), []
        for user, answer in zip(
            asking, model.recommend_many({"user": each, "explore": explore} for each in asking), strict=True
        ):
            for entry in answer.items:
                events.append({"user": user, "item": entry.item, "type": "impression"})
                if rng.random() < RATES[0 if entry.item == new[0] else 1 if entry.item in new else 2]:
                    events.append({"user": user, "item": entry.item, "type": "click"})
                    audience |= {user} if entry.item == new[0] else set()
                    clicks += 1
        model.update(interactions=events)
        reached = min(reached, visit + BATCH) if len(audience) >= AUDIENCE else reached
    return reached, len(audience), clicks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--visits", type=int, default=1500)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    model = ws.fit(ws.Dataset.synthetic(2000, 500), quality="fast")
    for explore in (0, 0.1, 0.2):
        runs = np.array([simulate(deepcopy(model), explore, args.visits, seed) for seed in range(args.seeds)])
        print(f"explore {explore}: {AUDIENCE} users at visit {runs[:, 0]}; at the end {runs[:, 1:].T} users and clicks")


if __name__ == "__main__":
    main()
