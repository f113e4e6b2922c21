import numpy as np
import torch
from networks import (
    all_pairs,
    assert_same_with_gradients,
    attend,
    dense,
    network,
)

from warmstart.arrays import keep_entries
from warmstart.models.neural.embedding.fold_in import Embeddings, FoldIn


def graphrec_scores(net, data):
    """Score every user against every item, with no edge hidden."""
    rows, users, items = dense(data.interactions), net.users, net.items
    item_space = net.item_aggregation(
        users, attend(net.item_aggregation.attention, rows, users, net.item_opinion(items))
    )
    item_factors = net.user_aggregation(
        items, attend(net.user_aggregation.attention, rows.T, items, net.user_opinion(users))
    )
    user_factors = net.social_aggregation(
        item_space, attend(net.social_aggregation.attention, dense(data.friends), users, item_space)
    )
    return net.through_tower(net.user_input(user_factors), net.item_input(item_factors).expand(len(users), -1, -1))


def test_graphrec_answers_from_its_three_attentions(data):
    net = network("graphrec", data, dim=16)
    space = FoldIn(data, Embeddings(*net.vectors()), net.tower()).space(None)
    torch.testing.assert_close(torch.tensor(space.score_vectors(space.users)), graphrec_scores(net, data))


def test_graphrec_scores_a_training_pair_as_if_its_edge_were_deleted(data):
    net, batch = network("graphrec", data, dim=16), all_pairs(data)
    edges = np.arange(data.interactions.nnz)
    deleted = [
        graphrec_scores(net, data.restricted_to(keep_entries(data.interactions, edges != edge)))[user, item]
        for edge, user, item in zip(edges, batch.users, batch.items[:, 0], strict=True)
    ]
    assert_same_with_gradients(net.scores(batch)[:, 0], torch.stack(deleted), net)
    assert not torch.allclose(torch.stack(deleted), graphrec_scores(net, data)[batch.users, batch.items[:, 0]])
