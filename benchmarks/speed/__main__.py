"""Our speed beside the peers', in one run with the same data, threads and width.

    make bench DATA=FOLDER
    python benchmarks/speed FOLDER [WORK]... [--threads N]

FOLDER holds interactions.tsv and friends.tsv. A ratio is the peer's time over ours. Kernels are compiled beforehand.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import peers
import scipy.sparse as sp
from race import WIDTH, Curve, Track
from threadpoolctl import threadpool_limits

import warmstart as ws
from warmstart.compute.threads import limited, thread_count
from warmstart.kernels.mixture import fit_row_mixtures
from warmstart.models.neural.sgp import distill
from warmstart.models.registry import choose_model
from warmstart.training.trainer import limit_torch

# A race is to this share of the lowest of the contenders' best scores, since the last of a score comes by luck.
SHARE = 0.95
# Step sizes and L2s. For each peer, the one that reaches the target first counts.
BPR_GRID, BPR_SECONDS = [(0.02, 0.01), (0.05, 0.01), (0.05, 0.003), (0.1, 0.01)], 12
# The slow peers would take most of an hour to finish, so their race is to our score after so many epochs.
LIGHTGCN_EPOCHS = 8


def fastest(work, repeats=3):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def report(work, peer, theirs, ours, target):
    remark = ", but the peer never got there" if theirs == np.inf else "" if theirs / ours >= target else ", missed"
    verdict = f"{target}{remark}"
    print(f"| {work} | {peer} | {theirs:.3g} s | {ours:.3g} s | {theirs / ours:.3g} | {verdict} |", flush=True)


def report_race(work, peer, theirs: list[Curve], ours: Curve, target):
    level = SHARE * min(ours.best, max(curve.best for curve in theirs))
    seconds = min(curve.seconds_to(level) for curve in theirs)
    report(f"{work}, to NDCG {level:.4f}", peer, seconds, ours.seconds_to(level), target)


def bpr(data, track):
    track.run_ours("mf:loss=bpr", budget=0)
    ours, dataset = track.run_ours("mf:loss=bpr", budget=BPR_SECONDS), peers.cornac_dataset(track.train)
    for peer, train, source in (("`implicit`", peers.implicit_bpr, track.train), ("Cornac", peers.cornac_bpr, dataset)):
        curves = [track.run(train(source, *settings), budget=BPR_SECONDS) for settings in BPR_GRID]
        report_race("MF with BPR", peer, curves, ours, 3)


def lightgcn(data, track):
    track.run_ours("lightgcn", budget=0)
    ours, config = track.run_ours(f"lightgcn:epochs={LIGHTGCN_EPOCHS}"), choose_model("lightgcn", {}).config
    level = SHARE * ours.best
    for peer, library, target in (("PyTorch Geometric", "geometric", 20), ("`torch.sparse`", "sparse", 3)):
        theirs = track.run(peers.lightgcn(track.train, config, library), level, budget=100 * ours.seconds_to(level))
        report(f"LightGCN, to NDCG {level:.4f}", peer, theirs.seconds_to(level), ours.seconds_to(level), target)


def sgp(data, track):
    for spec in ("lightgcn:epochs=1", "sgp:epochs=1"):
        track.run_ours(spec)
    report_race("SGP, both stages", "Our LightGCN", [track.run_ours("lightgcn")], track.run_ours("sgp"), 0.5)


def ials(data, track):
    config, ours = choose_model("ials", {}).config, Curve(np.inf, np.inf)
    ws.fit(track.train, "ials", epochs=1)
    for epochs in range(1, config.epochs + 1):
        ours.started = time.perf_counter()
        model = ws.fit(track.train, "ials", epochs=epochs, dim=WIDTH)
        ours.mark(lambda model=model: track.ndcg(*model.fitted.model.user_item_vectors()))
    report_race("iALS", "`implicit`", [track.run(peers.implicit_als(track.train, config), ours.best, 30)], ours, 1)


def itemknn(data, track):
    from implicit.nearest_neighbours import CosineRecommender

    matrix, peer = sp.csr_matrix(data.interactions, dtype=np.float64), CosineRecommender(100, thread_count())
    theirs = fastest(lambda: peer.fit(matrix, show_progress=False))
    report("ItemKNN, the same cosines", "`implicit`", theirs, fastest(lambda: ws.fit(data, "itemknn", shrink=0)), 1)


def all_users(data, track):
    from implicit.cpu.als import AlternatingLeastSquares

    matrix, users = sp.csr_matrix(data.interactions), np.arange(len(data.users))
    for spec in ("ials", "mf:loss=bpr,epochs=100,patience=0"):
        model = ws.fit(data, spec, dim=WIDTH)
        peer = AlternatingLeastSquares(WIDTH, num_threads=thread_count())
        peer.user_factors, peer.item_factors = model.fitted.model.user_item_vectors()
        theirs = np.inf
        for blas in {1, thread_count()}:
            with threadpool_limits(blas, "blas"):
                theirs = min(theirs, fastest(lambda peer=peer: peer.recommend(users, matrix)))
        with tempfile.TemporaryDirectory() as folder:
            ours = fastest(lambda model=model, folder=folder: model.recommend_all(f"{folder}/lists.parquet"))
        report(
            f"Top 10 for all users of `{spec.partition(':')[0]}`; ours also writes Parquet",
            "`implicit`",
            theirs,
            ours,
            1.5,
        )


def mixtures(data, track):
    from sklearn.mixture import GaussianMixture

    vectors = ws.fit(data, "ials", dim=WIDTH // 2).fitted.model.user_item_vectors()[0][:2000]
    floors = distill.RELATIVE_FLOOR * vectors.var(axis=1, dtype=np.float64) + distill.ABSOLUTE_FLOOR
    ours = fastest(lambda: fit_row_mixtures(vectors, 8, floors, distill.ITERATIONS, distill.TOLERANCE))
    options = {"covariance_type": "diag", "tol": distill.TOLERANCE, "max_iter": distill.ITERATIONS}

    def loop():
        for vector, floor in zip(vectors, floors, strict=True):
            GaussianMixture(8, reg_covar=floor, **options).fit(vector[:, None])

    report(f"Mixtures of {len(vectors):,} vectors", "scikit-learn in a loop", fastest(loop, 1), ours, 100)


def command(data, track):
    def run(*arguments):
        return fastest(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), 5)

    for spec in ("ranker:quality=fast", "sgp:epochs=1,patience=0"):
        with tempfile.TemporaryDirectory() as folder:
            ws.fit(data, spec).save(f"{folder}/model")
            ours = run("-m", "warmstart", "recommend", f"{folder}/model", "--friend", data.users[0])
        work = f"`warmstart recommend` from `{spec.partition(':')[0]}`, whole process"
        report(work, "`import torch`", run("-c", "import torch"), ours, 1)


WORKS = {work.__name__: work for work in (bpr, lightgcn, ials, itemknn, all_users, mixtures, sgp, command)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"of {', '.join(WORKS)}; by default all")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    if unknown := set(args.works) - set(WORKS):
        parser.error(f"unknown work: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    data = ws.Dataset.load(args.folder / "interactions.tsv", args.folder / "friends.tsv")
    with limited(args.threads):
        limit_torch()
        print(f"{data}; {thread_count()} threads.\n\n| Work | Peer | Theirs | Ours | Ratio | Target |\n{'|---' * 6}|")
        track = Track(data)
        for name in args.works or WORKS:
            WORKS[name](data, track)


main()
