"""Where users lie beside their friends and their hidden items: Figure 5."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from warmstart.arrays import Array, Sparse, inverse, row, row_sizes
from warmstart.errors import require_extra
from warmstart.evaluation.exam import stream
from warmstart.evaluation.protocols.cold_start import usable_friends
from warmstart.evaluation.sitting import prepare
from warmstart.models.registry import ModelChoice
from warmstart.studies.findings import Claim, Findings, Points, Table
from warmstart.studies.folder import Sheet
from warmstart.studies.lab import Lab, Result
from warmstart.studies.rooms import SPLIT_SEED, LeaveOneOut
from warmstart.studies.sgp.cast import PAPER, PRESETS, entries, leave_one_out

ANCHORS, FRIENDS_SHOWN, CROWD = 3, 8, 2000
PERPLEXITY = 30
NEARNESS = {"friends": "Nearness of the friends", "item": "Nearness of the hidden item"}


class Studio(LeaveOneOut):
    @property
    def terms(self) -> dict[str, Any]:
        return super().terms | {"task": "picture"}

    def sit(self, choice: ModelChoice, seed: int) -> Sheet:
        train, (scenario,) = self.exam.train, self.exam.scenarios.values()
        model = prepare(self.exam, choice, seed, self.device, False, None)
        factors = model.fitted.model.user_item_vectors()
        assert factors is not None
        users, items = _directions(*factors, train.activity > 0, train.popularity > 0)
        friends, answers = usable_friends(train, train), scenario.cases.relevant.indices
        shown = (row_sizes(friends)[scenario.people] > 0) & (train.popularity[answers] > 0)
        people, answers, rng = scenario.people[shown], answers[shown], stream(SPLIT_SEED, "picture")
        crowd, wares = (
            rng.permutation(np.flatnonzero(counts))[:CROWD] for counts in (train.activity, train.popularity)
        )
        nearness = {
            "case": people,
            "friends": np.array([_nearness(users[user], users[row(friends, user)], users[crowd]) for user in people]),
            "item": np.array(
                [
                    _nearness(users[user], items[[item]], items[wares])
                    for user, item in zip(people, answers, strict=True)
                ]
            ),
        }
        nodes = _nodes_to_draw(crowd, people, answers + len(users), friends, rng)
        notes = {"hit_cap": any(stage.hit_cap for stage in model.fitted.run.reports), "about": list(self.exam.notes)}
        return Sheet({"nearness": nearness, **_flattened(np.vstack([users, items]), nodes, seed)}, notes)


def picture(lab: Lab) -> Findings:
    require_extra("studies", "the t-SNE picture", "sklearn")
    studio = Studio(lab.data, lab.device)
    results = lab.measure(studio, entries("mf", *PRESETS), tuned_in=leave_one_out(lab))
    rows = {name: {title: result.of(key) for key, title in NEARNESS.items()} for name, result in results.items()}
    claims = [
        Claim.above(text, "three examples", rows[PAPER][title], rows["mf"][title])
        for text, title in zip(
            ("SGP puts users nearer to their friends than MF does", "And nearer to their hidden item"),
            NEARNESS.values(),
            strict=True,
        )
    ]
    note = (
        "The share of other users, or of other items, that are further away by cosine in the model's own space. "
        "A picture distorts distances, so the verdicts rest on this. Its anchors are drawn by lot, for all the models."
    )
    points = [each for name, result in results.items() for each in _points(name, result)]
    return Findings([Table("How near they are", rows, "mf", note=note)], claims, points)


def _directions(users: Array, items: Array, active: Array, held: Array) -> Iterator[Array]:
    """From each side's centre, which says only what is popular. A coordinate that all users share is a bias."""
    personal = np.ptp(users[active], axis=0) > 0
    for vectors, trained in ((users[:, personal], active), (items[:, personal], held)):
        centred = vectors - vectors[trained].mean(axis=0)
        yield centred * inverse(np.linalg.norm(centred, axis=1))[:, None]


def _nearness(own: Array, wanted: Array, others: Array) -> float:
    return float(((wanted @ own)[:, None] > others @ own).mean())


def _nodes_to_draw(
    crowd: Array, people: Array, answers: Array, friends: Sparse, rng: np.random.Generator
) -> dict[str, Array]:
    """By kind and anchor. The anchors have about as many friends as a picture can show."""
    nodes, counts = {"user 0": crowd}, row_sizes(friends)[people]
    unsuited = (counts < ANCHORS) | (counts > FRIENDS_SHOWN)
    for number, case in enumerate(np.lexsort((rng.random(len(people)), unsuited))[:ANCHORS], start=1):
        nodes[f"anchor {number}"], nodes[f"item {number}"] = people[[case]], answers[[case]]
        nodes[f"friend {number}"] = row(friends, people[case])[:FRIENDS_SHOWN]
    return nodes


def _flattened(vectors: Array, nodes: dict[str, Array], seed: int) -> dict[str, dict[str, Array]]:
    from sklearn.manifold import TSNE

    every = np.unique(np.concatenate(list(nodes.values())))
    perplexity = min(PERPLEXITY, (len(every) - 1) / 3)
    places = TSNE(perplexity=perplexity, random_state=seed % 2**32).fit_transform(vectors[every])
    groups = {name: np.sort(each) for name, each in nodes.items()}
    return {
        name: dict(zip(("case", "x", "y"), (each, *places[np.searchsorted(every, each)].T), strict=True))
        for name, each in groups.items()
    }


def _points(model: str, result: Result) -> Iterator[Points]:
    """Of the first seed."""
    for name, marks in result.sheets[0].marks.items():
        if "x" in marks:
            kind, anchor = name.split()
            yield Points(model, kind, int(anchor), np.column_stack([marks["x"], marks["y"]]).astype(np.float64))
