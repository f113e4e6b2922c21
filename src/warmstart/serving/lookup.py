"""What the console shows of one user or one item."""

from typing import Any

from warmstart.data.attributes import by_name, name_and_value
from warmstart.online.live.query import LiveQuery
from warmstart.recommender import Recommender

MOST_SHOWN_ITEMS = 100


def look_up_item(model: Recommender, id_: str) -> dict[str, Any] | None:
    view = model.pipeline.view()
    catalogue = view.now.catalogue
    if (place := catalogue.find(id_)) < 0:
        return None
    return {
        "item": id_,
        "title": catalogue.title(place),
        "attributes": _values(catalogue.labels(place)),
        "users": int(view.feed.state.popularity[view.numbers[place]]),
        "shown": int(view.state.exposure(catalogue).shown[place]),
        "retired": bool(place in view.now.retired),
    }


def look_up_user(model: Recommender, id_: str) -> dict[str, Any] | None:
    view = model.pipeline.view()
    catalogue, feed, user = view.now.catalogue, view.feed, view.state.profile(id_)
    if not view.state.knows(user) or user.private:
        return None
    with feed.state.lock.shared():
        number = feed.user_number(user.id)
        items = LiveQuery.of(feed.state, number).whole_history().items
        friends = feed.state.ties.row(number)
        friend_count = int((~feed.state.is_private[friends]).sum())
    latest = map(feed.item_id, items[::-1][:MOST_SHOWN_ITEMS].tolist())
    return {
        "user": user.id,
        "attributes": _values(view.state.labels_of(user.id)),
        "friend_count": friend_count,
        "item_count": len(items),
        "history": [
            {"item": item, "title": catalogue.title(place)} for item in latest if (place := catalogue.find(item)) >= 0
        ],
    }


def _values(labels: list[str]) -> dict[str, list[str]]:
    return {name: [name_and_value(text)[1] for text in texts] for name, texts in by_name(labels).items()}
