from pathlib import Path
from typing import Annotated

from typer import Option

from warmstart.cli.describe import privacy_line
from warmstart.cli.opening import ModelPath, NewStore, OwnModel, Store, open_model
from warmstart.cli.terminal import tell
from warmstart.persistence import modelfile
from warmstart.persistence.files import check_writable

MinFriends = Annotated[int | None, Option(min=1, help="With fewer usable friends, a query's friends are ignored.")]
NameFriends = Annotated[
    bool | None,
    Option(help="Whether people's items are public: reasons name friends, and lists show their rare items."),
]
Private = Annotated[
    list[str] | None, Option(metavar="ID", help="A user who gets lists, but counts as nobody's friend; repeatable.")
]


def privacy(
    path: ModelPath,
    out: Annotated[Path, Option(help="The model file to write, which may be MODEL itself.")],
    min_friends: MinFriends = None,
    name_friends: NameFriends = None,
    private: Private = None,
    public: Annotated[
        list[str] | None, Option(metavar="ID", help="A user who is private no longer; repeatable.")
    ] = None,
    store: Store = None,
    new_store: NewStore = False,
    model: OwnModel = None,
) -> None:
    """Limit what a model's lists and reasons reveal about friends."""
    check_writable(out, modelfile.MODEL)
    recommender = open_model(path, model, store, new_store, writes=True)
    recommender.set_privacy(min_friends=min_friends, name_friends=name_friends, private=private, public=public)
    recommender.save(out)
    tell(f"Wrote {out}: {privacy_line(recommender.describe())}.")
