"""The ranker's fit beside PyTorch Geometric's LightGCN, and one of its queries beside one of `implicit`'s.

    pip install -e '.[benchmarks]'
    python benchmarks/ranker_speed.py FOLDER

FOLDER holds interactions.tsv and friends.tsv. Every library may use all the cores, but for `implicit`'s BLAS, which it
asks to be kept to one thread.
"""

import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import warmstart as ws
from warmstart.arrays import row

EPOCHS, BATCH, QUERIES = 2, 8192, 1000


def timed(work, *arguments, **options):
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def lightgcn_seconds(data):
    import torch
    from torch_geometric.nn import LightGCN

    users, items = (torch.from_numpy(side).long() for side in data.interactions.nonzero())
    pairs, nodes = torch.stack([users, items + len(data.users)]), len(data.users) + len(data.items)
    edges = torch.cat([pairs, pairs.flip(0)], dim=1)
    network = LightGCN(nodes, embedding_dim=64, num_layers=3)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.001)
    started = time.perf_counter()
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(users)).split(BATCH):
            negatives = torch.stack([users[batch], torch.randint(len(data.users), nodes, batch.shape)])
            asked = torch.cat([pairs[:, batch], negatives], dim=1)
            optimiser.zero_grad()
            network.recommendation_loss(*network(edges, asked).chunk(2), node_id=asked.unique()).backward()
            optimiser.step()
    return time.perf_counter() - started


def compare_queries(data, model):
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    matrix = sp.csr_matrix(data.interactions)
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(random_state=0)
        peer.fit(matrix, show_progress=False)
        times = {}
        for user in np.random.default_rng(0).choice(np.flatnonzero(data.activity), QUERIES).tolist():
            friends = [data.users[friend] for friend in row(data.friends, user)]
            history, own = [data.items[item] for item in row(matrix, user)[:3]], matrix[user]
            # The first call finds the peer's tables pushed out of the cache by our queries.
            peer.recommend(user, own)
            times.setdefault("implicit", []).append(timed(peer.recommend, user, own)[1])
            for kind, query in (
                ("a known user", {"user": data.users[user]}),
                ("one friend", {"friends": friends[:1]}),
                ("friends and three items", {"friends": friends, "history": history}),
            ):
                times.setdefault(kind, []).append(timed(model.recommend, **query)[1])
    usual = np.median(times.pop("implicit"))
    print(f"implicit's recommend: median {1e3 * usual:.2f} ms")
    for kind, values in times.items():
        median, slow = np.percentile(values, [50, 99])
        print(f"{kind}: median {1e3 * median:.2f} ms, {median / usual:.1f} times that; 1 in 100 {1e3 * slow:.1f} ms")


def main(folder):
    data = ws.Dataset.load(Path(folder) / "interactions.tsv", Path(folder) / "friends.tsv")
    model, ours = timed(ws.fit, data, "ranker")
    compare_queries(data, model)
    theirs = lightgcn_seconds(data)
    print(f"fit: {ours:.0f} s; {EPOCHS} epochs of LightGCN: {theirs:.0f} s; ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
