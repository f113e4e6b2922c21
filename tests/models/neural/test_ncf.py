import torch
from networks import (
    all_pairs,
    start,
    with_large_tables,
)

from warmstart.models.neural.embedding.fold_in import Embeddings, FoldIn
from warmstart.models.neural.ncf.network import GMFBranch, MLPBranch, NeuMF


def test_ncf_starts_from_the_mean_of_its_branches_and_answers_with_the_same_logits(data):
    fit = start("ncf", data, dim=16)
    product, perceptron = map(with_large_tables, (GMFBranch(fit), MLPBranch(fit, layers=3, dropout=0.0)))
    product.bias.data += 0.3
    batch = all_pairs(data)
    apart = product.scores(batch), perceptron.scores(batch)
    joined = NeuMF(product, perceptron)
    torch.testing.assert_close(joined.scores(batch), sum(apart) / 2)
    assert [layer.weight.shape[1] for layer in (perceptron.user_input, *perceptron.perceptron.layers)] == [16, 8, 4, 1]

    space = FoldIn(data, Embeddings(*joined.vectors()), joined.tower()).space(None)
    answered = torch.tensor(space.score_vectors(space.users))[batch.users[:, None], batch.items]
    torch.testing.assert_close(answered, joined.scores(batch))
