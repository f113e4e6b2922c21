"""The words by which sites name what people did, in any case, tense or spelling."""

import re
from functools import lru_cache
from typing import NamedTuple

SEEN, PLAIN, RATING, DISLIKE, IMPRESSION = "seen", "interaction", "rating", "dislike", "impression"
CART, PURCHASE, FOLLOW = "cart", "purchase", "follow"

# Each type has its default weight, and the other words for it.
_TYPES = {
    PLAIN: (1.0, "interact, use, positive"),
    RATING: (1.0, "rate, review, score"),
    DISLIKE: (-1.0, "thumbs down, thumb down, downvote, down vote, hate, negative, swipe left, report"),
    IMPRESSION: (0.0, "shown, show, display, exposure, expose, served, list view, view list"),
    "view": (
        0.2,
        "page view, pv, detail view, view item, view content, view cart, product view, item view, visit, browse, "
        "open, look, preview, seen",
    ),
    "click": (0.2, "tap, select, click through, clk"),
    "read": (0.3, ""),
    "play": (0.5, "listen, watch, stream, scrobble, start, playback"),
    "download": (0.5, "install"),
    "skip": (-0.5, ""),
    "hide": (-1.0, "hid, hidden, not interested, dismiss, block, mute"),
    "comment": (0.8, "reply, replies, replied"),
    "like": (1.0, "thumbs up, thumb up, upvote, up vote, love, heart, star, swipe right"),
    "bookmark": (1.0, "favourite, favorite, fav, save, wishlist, wish list, watchlist, playlist, pin, collect"),
    "share": (1.0, "repost, retweet, forward"),
    FOLLOW: (1.0, "subscribe, subscription, enrol, enrolment, enrollment, join"),
    "finish": (1.0, "complete, completion, check in"),
    CART: (1.0, "basket, bag, shopping cart, atc, checkout, check out, begin checkout, checkout start"),
    PURCHASE: (2.0, "buy, bought, order, transaction, sale, sold, paid, pay, payment, conversion, booking, rent"),
}
DEFAULT_WEIGHTS = {name: weight for name, (weight, _) in _TYPES.items()}
_REMOVALS = {
    PLAIN: "remove, removal, delete, deletion, undo",
    PURCHASE: "refund, return, cancel, cancellation, cancelation",
}
_UNDOING = "remove from", "removal from", "remove", "removal", "delete", "cancel", "refund", "return", "undo", "un"
_ADDING = "add to", "add"
# These words say what an action was done to, or that it took place.
_FILLER_WORDS = (
    "a the to from event user item product page detail content article post video track song movie button link "
    "create complete place"
)
_THINGS = "item content article video track song movie"
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]+")


class Action(NamedTuple):
    type: str
    undoes: bool = False
    """Whether it takes back the earlier interactions of this type. The plain type stands for them all."""


def _stem(word: str) -> str:
    return re.sub(r"([a-z])\1$", r"\1", re.sub(r"(?<=[a-z]{2})(ings?|ed|es|s|e)$", "", word.casefold()))


_FILLERS = frozenset(map(_stem, _FILLER_WORDS.split()))


@lru_cache(4096)
def spelling(text: str) -> str:
    """`AddToCart`, `added_to_cart` and `cart add` have one spelling."""
    stems = [*map(_stem, _WORDS.findall(re.sub(r"^(\d+)\.0+$", r"\1", text)))]
    return " ".join(sorted([stem for stem in stems if stem not in _FILLERS] or stems)) or text


def _vocabulary() -> dict[str, Action]:
    words = {word: name for name, (_, others) in _TYPES.items() for word in (name, *filter(None, others.split(", ")))}
    phrases = [(word, Action(name)) for word, name in words.items()]
    phrases += [(word, Action(name, True)) for name, each in _REMOVALS.items() for word in each.split(", ")]
    for prefixes, undoes in ((_UNDOING, True), (_ADDING, False)):
        named = [(word, name) for word, name in words.items() if _stem(word) not in _FILLERS]
        phrases += [(f"{prefix} {word}", Action(name, undoes)) for word, name in named for prefix in prefixes]
    known: dict[str, Action] = {}
    for phrase, action in phrases:
        for form in (phrase, phrase.replace(" ", ""), phrase.replace(" ", "", 1)):
            known.setdefault(spelling.__wrapped__(form), action)
    return known


_known = lru_cache(1)(_vocabulary)
# In these, a word that is otherwise a filler decides.
_PHRASES = {
    frozenset(map(_stem, phrase.split())): action
    for phrase, action in (
        ("product added", Action(CART)),
        ("product removed", Action(CART, True)),
        ("checkout completed", Action(PURCHASE)),
        *((f"{thing} completed", Action("finish")) for thing in _THINGS.split()),
    )
}


def usual_action(text: str) -> Action | None:
    return _PHRASES.get(frozenset(map(_stem, _WORDS.findall(text)))) or _known().get(spelling(text))


ENDED, PENDING, STANDING, BLOCKED = "ended", "pending", "standing", "blocked"
_TIE_WORDS = {
    STANDING: "accept approve confirm active friend friendship follow follower trust mutual connect connection add "
    "subscribe close family colleague ok yes y true t 1 positive",
    PENDING: "pending request invite invitation sent waiting awaiting suggest unconfirmed",
    ENDED: "unfollow unfriend unsubscribe remove delete decline reject deny denied cancel expire end inactive ignore "
    "revoke withdrawn mute distrust untrust foe enemy negative no n false f 0",
    BLOCKED: "block ban report",
}
_TIES = {spelling(word): state for state, words in _TIE_WORDS.items() for word in words.split()}
_TIES |= {spelling(word): ENDED for word in ("unblock", "not friends")}
_AWAITING = frozenset(map(_stem, ("pending", "waiting", "awaiting")))


def tie_state(text: str) -> str | None:
    """A phrase such as `friend request accepted` has the state of its most telling word."""
    words = spelling(text).split()
    if (whole := _TIES.get(" ".join(words))) or "not" in words or "un" in words or text.lstrip().startswith("-"):
        return ENDED if text.lstrip().startswith("-") else whole or ENDED
    states = {_TIES.get(word) for word in words}
    # A request that was accepted stands, but one that awaits acceptance does not.
    if _AWAITING.intersection(words):
        return PENDING
    if PENDING in states and {_stem("accept"), _stem("approve"), _stem("confirm")}.intersection(words):
        states.discard(PENDING)
    return (
        None if None in states else next((each for each in (BLOCKED, ENDED, PENDING, STANDING) if each in states), None)
    )
