from pathlib import Path
from typing import Annotated

from typer import Argument

from warmstart.cli.describe import labelled, privacy_line
from warmstart.cli.opening import OwnModel, Store
from warmstart.cli.terminal import print_table, waiting
from warmstart.errors import WarmstartError
from warmstart.persistence import modelfile
from warmstart.persistence.link import StoreLinks
from warmstart.saving import restore, unless_built_in


def compare(
    serving: Annotated[Path, Argument(help="The model file in use.")],
    candidate: Annotated[Path, Argument(help="The one that might replace it.")],
    store: Store = None,
    model: OwnModel = None,
) -> None:
    """Test two models on the store's interactions that neither was fitted on.

    The status is 1 if the candidate is significantly worse.
    """
    from warmstart.evaluation.backtest import CUTOFF, backtest

    files = [(path, *modelfile.read_model(path)) for path in (serving, candidate)]
    if (opened := StoreLinks(serving, files[0][1]).open(store, new=False, create=False)) is None:
        raise WarmstartError(f"{serving} has no store, and so no later events to be tested on. Give --store.")
    StoreLinks(candidate, files[1][1]).check(opened)
    models = [restore(*file, unless_built_in(file[1], model)) for file in files]
    with waiting("comparing the models"):
        result = backtest(models, opened.since(0)[1])
    manifests = [manifest for _, manifest, _ in files]
    rows = [
        ("model_id", *(each["model_id"] for each in manifests)),
        ("model", *(labelled(each["model"]) for each in manifests)),
        *((name, *(f"{each['data'][name]:,}" for each in manifests)) for name in ("users", "items", "interactions")),
        ("privacy", *map(privacy_line, manifests)),
        ("fallback", *(f"{share:.1%}" for share in result.fallback)),
        (f"NDCG@{CUTOFF}", *(f"{value:.4f}" for value in result.ndcg)),
    ]
    print_table(("", "serving", "candidate"), rows)
    gain = result.ndcg[1] - result.ndcg[0]
    print(f"Difference over {result.users:,} users: {gain:+.4f} ± {result.margin:.4f} (p = {result.p:.3f})")
    if result.is_worse:
        raise WarmstartError(f"{candidate} is significantly worse than {serving}. Keep the model in use.")
