"""Finding, by name, which column plays which role."""

import re
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

from warmstart.errors import WarmstartError, unknown_name

ATTRIBUTES, USER_ATTRIBUTES = "items.attributes", "users.attributes"
ROLES = (
    *("user", "item", "type", "rating", "quantity", "removed", "time"),
    *("friends.user", "friends.friend", "friends.status", "friends.weight", "friends.time"),
    *("items.item", "items.title", "items.retired", ATTRIBUTES),
    *("users.user", "users.private", USER_ATTRIBUTES),
)

_USER_WORDS = "user u customer member person account reviewer listener student learner visitor"
_ITEM_WORDS = "item i artist business product movie film book work track song album course article game video venue"
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")


def _names(words: str, *suffixes: str) -> frozenset[str]:
    return frozenset(word + suffix for word in words.split() for suffix in suffixes or ("", "id"))


def _flags(words: str) -> frozenset[str]:
    return _names(words, "", "at", "on") | {f"is{word}" for word in words.split()}


_USERS = _names(_USER_WORDS)
_ITEMS = _names(f"{_ITEM_WORDS} asin isbn sku")
_USER_NAMES = _names("user customer member screen", "name") | _names("login email", "")
_ITEM_NAMES = _names("item product movie film book track song album course article game video", "name", "title")
_ITEM_CODES = _names("content post", "id") | _names("stock item product", "code")
# An account may have several people, and an artist several tracks.
_GROUPS = _names("account artist album")
_TIMES = (
    _names("timestamp datetime ts unixtime unixreviewtime eventtime", "") | {"eventtimestamp", "timestampms"},
    _names("time date", ""),
    _names("created rated played purchased viewed occurred", "at", "on")
    | _names("event review order purchase invoice transaction rating created", "date", "time", "datetime")
    | _names("created tdat", ""),
    _names("updated", "", "at"),
)
RATINGS = (
    _names("rating", "") | _names("book movie user item product review star", "rating"),
    _names("stars score overall grade label liked isliked thumbs vote clicked click isclick isclicked", ""),
    _names("weight plays playcount count listens listencount views value eventvalue feedback", ""),
)
LABELS = _names("label liked isliked thumbs vote", "")
# The values decide whether these hold ratings. Any other name in the last tier holds counts.
RATINGS_OR_COUNTS = _names("score value eventvalue feedback clicked click", "")
_QUANTITIES = (_names("quantity qty units", ""),)
_TYPES = (
    _names("event action behavior behaviour", "", "type", "name") | _names("feedback interaction activity", "type"),
    _names("type kind verb interaction activity reaction feedback", ""),
)
STATUSES = _names("status orderstatus state", "")
_UNDONE = _flags("removed deleted cancelled canceled refunded returned disliked dislike skipped hidden")
_TIE_STATUSES = (
    _names("status friendstatus friendshipstatus requeststatus action event eventtype", ""),
    _names("state type kind", "") | _names("relation relationship", "", "type"),
)
STANDING_FLAGS = _flags("accepted confirmed approved active trusted")
ENDING_FLAGS = _flags("blocked pending removed deleted unfollowed unfriended declined rejected ended")
LISTED_FLAGS = _names("active isactive visible isvisible enabled isenabled", "")
_RETIRED = _flags("retired hidden deleted discontinued archived") | LISTED_FLAGS | {"status"}
PUBLIC_FLAGS = _names("public ispublic", "")


def is_attribute(role: str) -> bool:
    return role.endswith(".attribute")


def is_text(role: str) -> bool:
    """Whether the column is read as text, whatever its type."""
    return role not in ("user", "item", "friends.user", "friends.friend", "items.item", "items.title", "users.user")


def untyped(name: str) -> str:
    """RecBole writes a column's type after its name."""
    return _RECBOLE_TYPE.sub("", name)


def plain(name: str) -> str:
    """`userID`, `User Id`, `#user_id` and `user_id:token` are one name."""
    return re.sub(r"^#|[\s_\-]", "", untyped(name)).casefold()


@dataclass(frozen=True)
class Role:
    name: str
    tiers: tuple[frozenset[str], ...]
    """Sets of names, tried in turn. Two columns in the first set that matches make the table unclear."""
    required: bool = True
    chosen: str | None = None
    """The name that the user gave, which overrules the tiers."""
    incidental: bool = False
    """It has no position, and all its candidates are read, so that their values can settle what they are."""
    finer: frozenset[str] = frozenset()
    """These names rival a column that holds groups."""

    def candidates(self, names: Sequence[str]) -> list[int]:
        if self.chosen in names:
            return [index for index, name in enumerate(names) if name == self.chosen]
        for tier in self.tiers if self.chosen is None else [{plain(self.chosen)}]:
            if found := [index for index, name in enumerate(names) if plain(name) in tier]:
                if self.chosen is None and len(found) == 1 and (group := plain(names[found[0]])) in _GROUPS:
                    rivals = {name for name in self.finer if not name.startswith(group.removesuffix("id"))}
                    found += [index for index, name in enumerate(names) if plain(name) in rivals]
                return found
        return []


def _incidental(name: str, *tiers: frozenset[str]) -> Role:
    return Role(name, tiers, required=False, incidental=True)


class Layout:
    """The roles of one kind of table, in the order that a file without a header has them."""

    _has_time_format = False

    def __init__(self, chosen: Mapping[str, str], *roles: Role, attributes: str | None = None) -> None:
        """`attributes` is the role that lists them. Unless it is chosen, they are all the other columns."""
        self._attributes, self._takes_rest = attributes, attributes is not None and attributes not in chosen
        listed = (name.strip() for name in str(chosen.get(attributes or "", "")).split(","))
        roles += tuple(Role(f"{name}.attribute", (), chosen=name, incidental=True) for name in listed if name)
        for name in chosen:
            if name not in ROLES:
                raise WarmstartError(unknown_name("column role", name, ROLES))
        named = [
            replace(role, required=True, chosen=str(chosen[role.name])) if role.name in chosen else role
            for role in roles
            if not (role.incidental and chosen.get(role.name) == "")
        ]
        self.roles = [role for role in named if not role.incidental]
        self.incidental = [role for role in named if role.incidental]

    def with_time_format(self, time_format: str | None) -> "Layout":
        self._has_time_format = time_format is not None
        return self

    def may_hold_plain_times(self, role: str) -> bool:
        return role.partition("#")[0] in ("time", "friends.time") and not self._has_time_format

    def without(self, names: Sequence[str]) -> "Layout":
        """It does not ask for the incidental roles that were given one of these names."""
        rest = copy(self)
        rest.incidental = [role for role in self.incidental if not (role.required and role.candidates(names))]
        return rest

    def count_found(self, names: Sequence[str]) -> int:
        return sum(bool(role.candidates(names)) for role in self.roles)

    def is_header(self, names: Sequence[str]) -> bool:
        """Whether a line plainly names the columns. A number does not, nor one word, such as Book, after the ID."""
        words = ["" if name.isdigit() else name for name in names]
        whole = all(role.candidates(words) for role in self.roles if role.required)
        key = self.roles[0]
        return whole and (self.count_found(words) > 1 or key.chosen is not None or 0 in key.candidates(words))

    def match(self, names: Sequence[str], source: str, hint: str = "") -> dict[str, int]:
        """Return each role's column, or refuse and list the columns. `Table.candidates` reads the other keys."""
        found = f"Columns found: {', '.join(map(repr, names))}."
        taken: dict[str, int] = {}
        for role in self.roles + [role for role in self.incidental if role.required]:
            candidates = role.candidates(names)
            flag = self._attributes if is_attribute(role.name) else role.name
            remedy = f"Name it with --column {flag}=NAME (`columns=` in Python)."
            if len(candidates) > 1:
                rivals = " or ".join(repr(names[index]) for index in candidates)
                raise WarmstartError(f"{source}: the {role.name} column could be {rivals}. {found} {remedy}")
            if candidates and (candidates[0] not in taken.values() or is_attribute(role.name)):
                taken[role.name] = candidates[0]
            elif candidates and role.required:
                raise WarmstartError(f"{source}: {names[candidates[0]]!r} cannot fill two roles. {found} {remedy}")
            elif role.required:
                wanted = f"{role.name} column" if role.chosen is None else f"column named {role.chosen!r}"
                raise WarmstartError(f"{source}: there is no {wanted}. {found} {remedy}{hint}")
        return taken | self.match_others(names, taken.values())

    def match_others(self, names: Sequence[str], taken: Collection[int] = ()) -> dict[str, int]:
        """The candidates for the roles that are not required, and the attributes."""
        keys = {at: f"{name}#{names[:at].count(name)}" for at, name in enumerate(names) if name and at not in taken}
        found = {
            f"{role.name}#{number}#{key}": at
            for role in self.incidental
            for number, tier in enumerate(() if role.required else role.tiers)
            for at, key in keys.items()
            if plain(names[at]) in tier
        }
        return found | {f"{key}.attribute": at for at, key in keys.items() if self._takes_rest}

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


def interactions_layout(chosen: Mapping[str, str], rated: bool, all_likes: bool) -> Layout:
    user = Role("user", (_USERS, _USER_NAMES), finer=_USER_NAMES)
    item = Role("item", (_ITEMS, _ITEM_CODES, _ITEM_NAMES), finer=_ITEM_NAMES)
    if rated and chosen.get("rating") == "":
        raise WarmstartError("--min-rating needs the rating column. Name it, or leave --column rating= out.")
    roles = [user, item, Role("rating", RATINGS) if rated else _incidental("rating", *RATINGS)]
    if not all_likes:
        roles += _incidental("type", *_TYPES), _incidental("quantity", *_QUANTITIES)
        roles.append(_incidental("removed", _UNDONE, STATUSES))
    return Layout(chosen, *roles, _incidental("time", *_TIMES))


def friends_layout(chosen: Mapping[str, str], user_column: str) -> Layout:
    users = _USERS | {plain(user_column)}
    first = _names("source src from fromuser fromnode requester sender truster trustor follower user1 usera") | {
        "userid1"
    }
    second = _names(
        "target dst to touser tonode addressee receiver recipient trustee followee followed following follows "
        "user2 userb"
    ) | {"userid2"}
    friend = Role("friends.friend", (_names("friend frienduser"), second))
    status = _incidental("friends.status", *_TIE_STATUSES, STANDING_FLAGS | ENDING_FLAGS)
    weight = _incidental("friends.weight", _names("weight trust trustvalue value sign rating score strength", ""))
    time = _incidental("friends.time", _TIMES[-1], *_TIMES[:-1])
    return Layout(chosen, Role("friends.user", (users, first)), friend, status, weight, time)


def items_layout(chosen: Mapping[str, str], item_column: str) -> Layout:
    # Beside `id`, a bare `artist` or `album` describes the item and is not its key.
    same = plain(item_column)
    own = frozenset({same if same.endswith("id") else f"{same}id"})
    keys = (own, _names("item"), frozenset({"id"}), frozenset({same}), _names(_ITEM_WORDS, "id"), _ITEMS)
    titles = (_names("title", ""), _names("name", ""), _names(f"item {same.removesuffix('id')}", "title", "name"))
    others = (_names(_ITEM_WORDS, "title"), _names(_ITEM_WORDS, "name"))
    roles = Role("items.item", keys), Role("items.title", titles + others, required=False)
    return Layout(chosen, *roles, _incidental("items.retired", _RETIRED), attributes=ATTRIBUTES)


def users_layout(chosen: Mapping[str, str], user_column: str) -> Layout:
    same = plain(user_column)
    own = frozenset({same if same.endswith("id") else f"{same}id"})
    keys = own, _names("user"), frozenset({same}), frozenset({"id"}), _names(_USER_WORDS, "id"), _USERS, _USER_NAMES
    private = _incidental("users.private", _names("private isprivate", "") | PUBLIC_FLAGS)
    return Layout(chosen, Role("users.user", keys), private, attributes=USER_ATTRIBUTES)
