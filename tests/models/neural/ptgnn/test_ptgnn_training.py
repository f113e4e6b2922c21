"""PT-GNN's training: no leak, real learning, the sampler, and what each stage changes."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from helpers import dataset, ids, with_rows
from planted import DIM, NODES, USERS, clusters, config, network, reconstruction_split, regular_forest, trees

import warmstart as ws
from warmstart.arrays import binary, from_pairs, row_numbers
from warmstart.evaluation.intrinsic.reconstructors import Reconstructor, mean_of_targets
from warmstart.evaluation.intrinsic.split import split_nodes
from warmstart.metrics import cosines
from warmstart.models.neural.ptgnn.backbones import BACKBONES
from warmstart.models.neural.ptgnn.finetuning import FineTuningTask, ItemEmbeddings
from warmstart.models.neural.ptgnn.graph import NodeGraph
from warmstart.models.neural.ptgnn.masking import NeighbourMasking
from warmstart.models.neural.ptgnn.network import PTGNNNetwork
from warmstart.models.neural.ptgnn.objective import Episodes, objective
from warmstart.models.neural.ptgnn.pretraining import PretextTask, Pretraining
from warmstart.models.neural.ptgnn.scaling import calibrate
from warmstart.training.run import Run
from warmstart.training.trainer import Trainer
from warmstart.training.validation import Validation

EVERYTHING = {"table", "encoder", "meta_learner", "sampler"}


def solved(problem, **options):
    solver = Reconstructor(problem, config(**options), Run(0))
    solver.train()
    return solver


def accuracy(solver, problem):
    return cosines(solver.predict(problem.test), clusters()[1][problem.test]).mean()


@pytest.mark.parametrize("variant", ["plain", "full"])
def test_hidden_edges_and_the_test_nodes_truth_change_no_prediction(variant):
    (data, truth, inputs), first = clusters(), reconstruction_split()
    rows, columns = row_numbers(data.interactions), data.interactions.indices
    hidden = np.isin(rows, first.test) & (first.data.interactions[rows, columns] == 0)
    # An edge moves only where it keeps its place in its row, so that the cut draws the same places.
    free = (data.interactions[rows, np.minimum(columns + 1, 319)] == 0) & hidden
    moved = with_rows(data, from_pairs(rows, columns + free, data.interactions.shape))
    scrambled = truth.copy()
    scrambled[first.test] = -truth[first.test[::-1]]
    second = split_nodes(moved, scrambled, NODES["users"], 3, 0, lambda cut: inputs)

    assert binary(moved.interactions - data.interactions).nnz > 1000
    solvers = [solved(each, variant=variant, epochs=1) for each in (first, second)]
    assert np.array_equal(*(solver.predict(first.test) for solver in solvers))
    if variant == "full":
        forest = trees(first.test, first.data)
        assert np.array_equal(*(solver.network.rollouts(forest)[0].kept for solver in solvers))


@pytest.mark.parametrize("kind", NODES)
def test_pretraining_learns_planted_clusters(kind):
    problem, truth = reconstruction_split(kind), clusters()[1]
    learned = accuracy(solved(problem, epochs=20), problem)
    untrained = accuracy(Reconstructor(problem, config(), Run(0)), problem)
    one_guess = cosines(mean_of_targets(problem), truth[problem.test]).mean()
    assert learned > max(untrained, one_guess) + 0.15

    shuffled = problem.truth.copy()
    shuffled[problem.training] = np.random.default_rng(0).permutation(shuffled[problem.training])
    assert accuracy(solved(replace(problem, truth=shuffled), epochs=20), problem) < one_guess + 0.03
    richer = reconstruction_split(kind, shots=8)
    assert accuracy(solved(richer, epochs=20), richer) > learned + 0.02


class NoisyTrees:
    """Hop 1 says nothing. Hop 2 mixes nodes that point at the truth with marked nodes that point anywhere."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.truth = np.pad(rng.normal(size=(50, DIM - 1)), ((0, 0), (0, 1))).astype(np.float32) / 3
        noise = np.column_stack([rng.normal(size=(50, DIM - 1)), np.ones(50)])
        self.table = np.vstack([self.truth, noise, np.zeros((1, DIM))])

    def draw(self, rng):
        answers = rng.integers(50, size=128)
        second = np.where(rng.random((128, 6)) < 0.5, answers[:, None], rng.integers(50, 100, (128, 6)))
        truth = torch.tensor(self.truth[answers])
        return Episodes(
            regular_forest(np.full((128, 1), 100), second), lambda out: 1 - torch.cosine_similarity(out, truth)
        )

    def epoch(self, rng, device):
        return (self.draw(rng) for _ in range(60))


def test_the_sampler_learns_to_drop_noise_and_beats_pruning_at_random():
    task, rng = NoisyTrees(), np.random.default_rng(1)
    net = PTGNNNetwork(config(variant="nsampler", layers=2), task.table, rng).requires_grad_(False)
    net.sampler.requires_grad_(True)
    Trainer(Run(0), 2).train(None, "sampler", objective(net, rng), task, 0.03)

    forest, losses = task.draw(rng)
    kept, below = net.rollouts(forest)[0].kept, forest.hop(2)
    is_noise = forest.nodes[below] >= 50
    assert kept[below][is_noise].mean() < 0.2 < 0.8 < kept[below][~is_noise].mean()
    at_random = np.concatenate([kept[: below.start], rng.permutation(kept[below])])
    assert losses(net.predict(forest)).mean() < losses(net.encode(forest.pruned(at_random))).mean() - 0.2


def with_logits(*logits):
    net = network(variant="full")
    for policy, logit in zip(net.sampler.policies, logits, strict=True):
        torch.nn.init.zeros_(policy.output.weight)
        torch.nn.init.constant_(policy.output.bias, logit)
    return net


def test_hop_one_survives_and_an_emptied_hop_ends_the_episode():
    forest, net = trees([0, 1, USERS]), with_logits(-50, 50)
    (rollout,) = net.rollouts(forest, 1, np.random.default_rng(0))
    assert np.array_equal(np.flatnonzero(rollout.kept), np.arange(forest.ends[1]))
    # Nine decisions at the clipped chance, and none below them.
    assert rollout.log_prob.tolist() == pytest.approx([9 * np.log(1 - 1e-5)] * 3, rel=0.01)
    assert net.predict(forest).isfinite().all()


def test_drawn_decisions_have_the_chances_that_the_gradient_is_given():
    net = network(variant="nsampler", layers=2)
    torch.nn.init.zeros_(net.sampler.policies[0].output.bias)
    forest = regular_forest(np.full((20_000, 1), 400), np.tile([1, 2, 3], (20_000, 1)))
    (rollout,) = net.rollouts(forest, 1, np.random.default_rng(0))
    outcomes = rollout.kept[forest.hop(2)].reshape(-1, 3) @ [1, 2, 4]
    assert (np.bincount(outcomes) / 20_000)[outcomes] == pytest.approx(rollout.log_prob.exp().detach(), abs=0.012)


def stages(**options):
    data, truth, _ = clusters()
    net, settings = network(variant="full"), config(variant="full", **options)
    task = PretextTask(NeighbourMasking(NodeGraph(data, settings)), truth, np.arange(0, 640, 10))
    return net, task, Pretraining(net, task, None, settings, Trainer(Run(0), 1))


def changed_by(net, train):
    before = {name: weights.clone() for name, weights in net.state_dict().items()}
    train()
    return {name.split(".")[0] for name, weights in net.state_dict().items() if not torch.equal(weights, before[name])}


@pytest.mark.parametrize(
    ("stage", "parts"),
    [
        ("train_meta_learner", {"meta_learner"}),
        ("train_encoder", {"encoder", "table"}),
        ("train_sampler", {"sampler"}),
        ("train_jointly", EVERYTHING),
    ],
)
def test_each_stage_changes_its_own_parts(stage, parts):
    net, _, pretraining = stages()
    assert changed_by(net, getattr(pretraining, stage)) == parts


@pytest.mark.parametrize("learned", [True, False])
def test_fine_tuning_changes_every_part(learned):
    (data, _, inputs), (net, task, _) = clusters(), stages()
    others = [ItemEmbeddings(inputs[USERS:], data.popularity)] * learned
    ranking = FineTuningTask(data, task.masking, net, next(iter(others), None), config())
    loss = objective(net, np.random.default_rng(0), *others)
    assert changed_by(net, lambda: Trainer(Run(0), 1).train(None, "", loss, ranking, 0.01)) == {
        *EVERYTHING,
        "projection",
    }


def test_the_soft_update_runs_from_frozen_to_undamped():
    undamped, task, _ = stages()
    start = undamped.table.detach().clone()
    Trainer(Run(0), 1).train(None, "joint", objective(undamped, Run(0).rng("joint rollouts")), task, 0.02)
    ends = {}
    for share in (0, 0.25, 1):
        ends[share], _, pretraining = stages(soft_update=share)
        assert bool(changed_by(ends[share], pretraining.train_jointly)) == bool(share)
    assert all(map(torch.equal, ends[1].parameters(), undamped.parameters()))
    assert torch.allclose(ends[0.25].table, 0.75 * start + 0.25 * undamped.table, atol=1e-6)


def test_a_pair_is_encoded_without_its_own_edge_and_tied_scores_cost_ln_2():
    data = dataset({"a": "xy", "b": "xyz", "c": "xyz"})
    settings = config(variant="plain", layers=1)
    ranking = FineTuningTask(data, NeighbourMasking(NodeGraph(data, settings)), network(), None, settings)
    forest, losses = ranking.encoded_pairs(np.zeros(40, int), np.random.default_rng(0))
    first_hops = [forest.nodes[forest.hop(1)][forest.parents[forest.hop(1)] == root] for root in range(80)]
    assert all(len(items) == 1 for items in first_hops[:40])
    assert all(sorted(users) == [1, 2] for users in first_hops[40:])
    named = [(forest.nodes[40 + case], first_hops[case][0]) for case in range(40) if forest.nodes[40 + case] >= 0]
    assert set(named) == {(3, 4), (4, 3)}
    assert losses(torch.ones(120, DIM)).tolist() == pytest.approx([np.log(2)] * 40)


def first_hop_sizes(data, **options):
    """Return those of an epoch's users, positives and negatives."""
    settings = config(item_vectors="encoded", layers=1, **options)
    ranking = FineTuningTask(data, NeighbourMasking(NodeGraph(data, settings)), network(), None, settings)
    forests = [forest for seed in range(20) for forest, _ in ranking.epoch(np.random.default_rng(seed), None)]
    return np.hstack([np.bincount(each.parents[each.hop(1)], minlength=each.roots).reshape(3, -1) for each in forests])


def test_no_tree_of_a_pair_is_empty_so_none_gives_the_label_away():
    data = dataset({"a": "wxy", "b": "xyz", "c": "xv", "d": "x", "e": "u", "f": "st"})
    sizes = first_hop_sizes(data)
    assert sizes.shape == (3, 3 * 20) and sizes.min() == 1


def test_an_item_is_encoded_from_as_many_users_in_training_as_in_answering(community, monkeypatch):
    assert first_hop_sizes(community, item_users=7)[1:].max(axis=1).tolist() == [7, 7]
    model = ws.fit(community, "ptgnn", item_vectors="encoded", item_users=7, dim=DIM, epochs=1, patience=0)
    sample, widths = NodeGraph.sample_trees, set()

    def spy(graph, targets, rng):
        widths.add(targets.neighbours.shape[1])
        return sample(graph, targets, rng)

    monkeypatch.setattr(NodeGraph, "sample_trees", spy)
    model.fitted.model.inference.trained_items()
    model.fitted.model.inference.new_items(community.audiences[[community.popularity.argmax()]])
    assert widths == {7}


@pytest.mark.parametrize(
    ("backbone", "variant"), list(product(BACKBONES, ["plain", "basic", "meta", "nsampler", "full"]))
)
def test_every_backbone_and_variant_fits_answers_and_reloads(community, backbone, variant, tmp_path):
    options = {"backbone": backbone, "variant": variant, "dim": DIM, "epochs": 1, "patience": 0, "layers": 3}
    model = ws.fit(community, "ptgnn", **options).add_items({"new": ["ada1", "ben1"]})
    wanted = {"plain": [], "basic": ["encoder"], "meta": ["meta learner", "encoder"]}
    wanted |= {"nsampler": ["encoder", "sampler", "joint"], "full": ["meta learner", "encoder", "sampler", "joint"]}
    assert [each["stage"] for each in model.describe()["training"]] == [
        "teacher's NCF",
        *wanted[variant],
        "fine-tuning",
    ]
    model.save(tmp_path / "model")
    answer = model.recommend(friends=["cleo2"], n=1000)
    assert answer.basis == ["friends"]
    assert "new" in ids(answer)
    assert ws.load(tmp_path / "model").recommend(friends=["cleo2"], n=1000) == answer


def test_every_stage_is_stopped_on_validation_data(community):
    stages = ws.fit(community, "ptgnn", variant="full", teacher="sgp", dim=DIM, epochs=3).describe()["training"]
    assert {each["stage"]: each["validation_cosine"] is None for each in stages} == {
        **dict.fromkeys(["teacher's pre-training", "teacher's fine-tuning", "fine-tuning"], True),
        **dict.fromkeys(["meta learner", "encoder", "sampler", "joint"], False),
    }
    assert all(each["validation_cosine"] or each["validation_ndcg"] for each in stages)


@pytest.mark.parametrize("kind", ["user", "item"])
def test_too_few_well_observed_nodes_are_named_with_the_option_that_helps(community, kind):
    brief = {"dim": DIM, "epochs": 1, "patience": 0}
    with pytest.warns(ws.WarmstartWarning, match=rf"too few {kind}s.* 0 have 999 .*Set {kind}_threshold=(\d+)") as seen:
        ws.fit(community, "ptgnn", **brief, **{f"{kind}_threshold": 999})
    enough = str(seen[0].message).split("=")[1].split()[0]
    ws.fit(community, "ptgnn", **brief, **{f"{kind}_threshold": enough})


@pytest.mark.parametrize(
    ("options", "remedy"),
    [({"variant": "meta", "dim": 6}, "multiple of 4"), ({"fanout": 50, "layers": 4}, "Lower fanout")],
)
def test_sizes_that_cannot_work_are_refused(community, options, remedy):
    with pytest.raises(ws.WarmstartError, match=remedy):
        ws.fit(community, "ptgnn", **options)


@pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")
def test_targets_whose_neighbours_have_no_other_edge_still_fit():
    data = dataset({f"u{item}-{user}": [f"i{item}"] for item in range(30) for user in range(15)})
    assert len(ws.fit(data, "ptgnn", variant="full", epochs=1, dim=DIM).recommend(user="u0-0").items) == 10


@pytest.mark.parametrize(("noise", "wanted"), [(False, 2.0), (True, 0.7)])
def test_validation_trusts_good_vectors_more_than_noise(community, noise, wanted):
    validation = Validation.split(community, np.random.default_rng(0))
    space = ws.fit(validation.train, "mf", epochs=15, patience=0).fitted.model.space
    rng, biases = np.random.default_rng(0), 5 * np.log1p(validation.train.popularity)

    def encode(queries):
        return 20 * rng.normal(size=space.encode(queries).shape) if noise else space.encode(queries)

    assert calibrate(validation, encode, space.items, biases).gain == wanted


def test_without_stages_a_query_is_the_mean_of_its_items(community):
    model = ws.fit(community, "ptgnn", stages="teacher", layers=1, dim=DIM, epochs=2, patience=0)
    assert [each["stage"] for each in model.describe()["training"]] == ["teacher's NCF"]
    vectors = model.fitted.model.vectors
    wanted = vectors[9] @ np.tanh(vectors[[3, 7]].mean(axis=0)) + np.log1p(community.popularity[9])
    answer = model.recommend(history=["band003", "band007"], candidates=["band009"])
    assert answer.items[0].score == pytest.approx(wanted, abs=1e-5)
