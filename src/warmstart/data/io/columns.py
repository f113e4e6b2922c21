"""Finding, by name, which column plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from warmstart.errors import WarmstartError, unknown_name

ATTRIBUTES = "items.attributes"
ROLES = ("user", "item", "rating", "time", "friends.user", "friends.friend", "items.item", "items.title", ATTRIBUTES)

_USER_WORDS = "user u customer member person account reviewer listener student learner visitor"
_ITEM_WORDS = "item i artist business product movie film book work track song album course article game video venue"


def _names(words: str, *suffixes: str) -> frozenset[str]:
    return frozenset(word + suffix for word in words.split() for suffix in suffixes or ("", "id"))


_USERS = _names(_USER_WORDS)
_ITEMS = _names(f"{_ITEM_WORDS} asin isbn sku")
_TIMES = (
    _names("timestamp datetime ts unixtime unixreviewtime eventtime", ""),
    _names("time date", ""),
    _names("created rated played purchased viewed", "at", "on") | _names("event review order purchase", "date", "time"),
)


_RATINGS = (_names("rating", ""), _names("stars score overall", ""), _names("weight plays playcount count value", ""))


def is_attribute(role: str) -> bool:
    return role.endswith(".attribute")


def plain(name: str) -> str:
    """`userID`, `User Id` and `user_id` are one name."""
    return re.sub(r"[\s_\-]", "", name).casefold()


@dataclass(frozen=True)
class Role:
    name: str
    tiers: tuple[frozenset[str], ...]
    """Sets of names, tried in turn. Two columns in the first set that matches make the table unclear."""
    required: bool = True
    chosen: str | None = None
    """The name that the user gave, which overrules the tiers."""
    incidental: bool = False
    """Most work does not need it, so it has no position, and a doubt about it does not stop the reading."""

    def candidates(self, names: Sequence[str]) -> list[int]:
        if self.chosen in names:
            return [index for index, name in enumerate(names) if name == self.chosen]
        for tier in self.tiers if self.chosen is None else [{plain(self.chosen)}]:
            if found := [index for index, name in enumerate(names) if plain(name) in tier]:
                return found
        return []


class Layout:
    """The roles of one kind of table, in the order that a file without a header has them."""

    def __init__(self, chosen: Mapping[str, str], *roles: Role, takes_rest: bool = False) -> None:
        self._takes_rest = takes_rest
        for name in chosen:
            if name not in ROLES:
                raise WarmstartError(unknown_name("column role", name, ROLES))
        named = [
            replace(role, required=True, chosen=str(chosen[role.name])) if role.name in chosen else role
            for role in roles
        ]
        self.roles = [role for role in named if not role.incidental]
        self.incidental = [role for role in named if role.incidental]
        self.doubts: dict[str, str] = {}
        """By incidental role, why the last match could not tell its column."""

    def count_found(self, names: Sequence[str]) -> int:
        return sum(bool(role.candidates(names)) for role in self.roles)

    def is_header(self, names: Sequence[str]) -> bool:
        """Whether a line plainly names the columns. A number does not, nor one word, such as Book, after the ID."""
        words = ["" if name.isdigit() else name for name in names]
        whole = all(role.candidates(words) for role in self.roles if role.required)
        key = self.roles[0]
        return whole and (self.count_found(words) > 1 or key.chosen is not None or 0 in key.candidates(words))

    def match(self, names: Sequence[str], source: str, hint: str = "") -> dict[str, int]:
        """Return each role's column, or refuse and list the columns."""
        found = f"Columns found: {', '.join(map(repr, names))}."
        taken: dict[str, int] = {}
        for role in self.roles + self.incidental:
            candidates = role.candidates(names)
            flag = ATTRIBUTES if is_attribute(role.name) else role.name
            remedy = f"Name it with --column {flag}=NAME (`columns=` in Python)."
            if len(candidates) > 1:
                rivals = " or ".join(repr(names[index]) for index in candidates)
                doubt = f"{source}: the {role.name} column could be {rivals}. {found} {remedy}"
                if not role.incidental:
                    raise WarmstartError(doubt)
                self.doubts[role.name] = doubt
            elif candidates and candidates[0] not in taken.values():
                taken[role.name] = candidates[0]
            elif candidates and role.required:
                raise WarmstartError(f"{source}: {names[candidates[0]]!r} cannot fill two roles. {found} {remedy}")
            elif role.required:
                wanted = f"{role.name} column" if role.chosen is None else f"column named {role.chosen!r}"
                raise WarmstartError(f"{source}: there is no {wanted}. {found} {remedy}{hint}")
        rest = [index for index, name in enumerate(names) if self._takes_rest and name and index not in taken.values()]
        return taken | {f"{index}.attribute": index for index in rest}

    def by_position(self, width: int, source: str) -> dict[str, int]:
        """Without a header, columns are named 1, 2, 3 and the roles take them in order."""
        in_order = [
            Role(role.name, (frozenset({str(place)}),), role.required, role.chosen)
            for place, role in enumerate(self.roles, start=1)
        ]
        names = [str(place + 1) for place in range(width)]
        return Layout({}, *in_order, *self.incidental).match(
            names, source, " If the separator was missed, give --separator."
        )


def interactions_layout(chosen: Mapping[str, str], rated: bool) -> Layout:
    roles = [Role("user", (_USERS,)), Role("item", (_ITEMS,))]
    if rated:
        if chosen.get("rating") == "":
            raise WarmstartError("--min-rating needs the rating column. Name it, or leave --column rating= out.")
        roles.append(Role("rating", _RATINGS))
    elif chosen.get("rating") != "":
        roles.append(Role("rating", _RATINGS, required=False, incidental=True))
    if chosen.get("time") != "":
        roles.append(Role("time", _TIMES, required=False, incidental=True))
    return Layout(chosen, *roles)


def friends_layout(chosen: Mapping[str, str], user_column: str) -> Layout:
    users = _USERS | {plain(user_column)}
    first = _names("source src from fromuser truster trustor follower user1 usera") | {"userid1"}
    second = _names("target dst to touser trustee followee followed following follows user2 userb") | {"userid2"}
    friend = Role("friends.friend", (_names("friend frienduser"), second))
    return Layout(chosen, Role("friends.user", (users, first)), friend)


def items_layout(chosen: Mapping[str, str], item_column: str) -> Layout:
    # Beside `id`, a bare `artist` or `album` describes the item and is not its key.
    same = plain(item_column)
    own = frozenset({same if same.endswith("id") else f"{same}id"})
    keys = (own, _names("item"), frozenset({"id"}), frozenset({same}), _names(_ITEM_WORDS, "id"), _ITEMS)
    titles = (_names("title", ""), _names("name", ""), _names(f"item {same.removesuffix('id')}", "title", "name"))
    others = (_names(_ITEM_WORDS, "title"), _names(_ITEM_WORDS, "name"))
    roles = Role("items.item", keys), Role("items.title", titles + others, required=False)
    listed = [name.strip() for name in str(chosen.get(ATTRIBUTES, "")).split(",") if name.strip()]
    attributes = (Role(f"{name}.attribute", (), chosen=name, incidental=True) for name in listed)
    return Layout(chosen, *roles, *attributes, takes_rest=ATTRIBUTES not in chosen)
