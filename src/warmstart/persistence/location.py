"""Where a store is. Nothing here shows text that could hold a part of a password."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote

from warmstart.errors import WarmstartError, require_extra, without_passwords

_FORMS = "Give a SQLite file, such as events.db, or a URL such as postgresql://user@host/database."
_SCHEME = re.compile(r"([A-Za-z]+)(?:\+\w+)?://(.*)", re.DOTALL)
_SECRET = re.compile("password|secret|_key$")
_KEYWORDS = re.compile(r"[\"']?\w+\s*=")
_MALFORMED = re.compile(r"://|^\W*postgres(ql)?(:|//)", re.IGNORECASE)


@dataclass(frozen=True)
class Location:
    path: Path | None = None
    """Of a SQLite file, absolute."""
    parameters: dict[str, str] = field(default_factory=dict, repr=False)
    """libpq's, for PostgreSQL."""

    @classmethod
    def parse(cls, given: str | os.PathLike[str]) -> Self:
        text = os.fspath(given)
        if url := _SCHEME.fullmatch(text.strip()):
            scheme, rest = url[1].lower(), url[2]
            if scheme in ("postgres", "postgresql"):
                return cls(parameters=_libpq_parameters(f"postgresql://{_with_quoted_login(rest)}"))
            if scheme != "sqlite":
                raise WarmstartError(f"a store cannot be kept in {scheme}. {_FORMS}")
            if "?" in rest or rest[:1] not in ("", "/"):
                raise WarmstartError(f"a SQLite store's URL is sqlite:/// and a path, with nothing else. {_FORMS}")
            text = unquote(rest[1:])
        elif isinstance(given, str) and _KEYWORDS.match(text.strip()):
            return cls(parameters=_libpq_parameters(text))
        elif _MALFORMED.search(text) or without_passwords(text) != text:
            raise WarmstartError(f"the store's URL cannot be read. {_FORMS}")
        if text in ("", ":memory:"):
            raise WarmstartError(f"a store without a file would lose its events. {_FORMS}")
        return cls(Path(text).absolute())

    @property
    def name(self) -> str:
        """It has no password. A server's is shown only once it has connected, and so was read right."""
        if self.path is not None:
            return str(self.path)
        from psycopg.conninfo import make_conninfo

        return make_conninfo(**self.without_secrets().parameters)

    def without_secrets(self) -> Self:
        return replace(self, parameters={key: each for key, each in self.parameters.items() if not _SECRET.search(key)})


@dataclass(frozen=True)
class StoreHandle:
    """The store that a dataset was read with. A pickled one has no password, since datasets are sent to clusters."""

    location: Location
    id: str

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return StoreHandle, (self.location.without_secrets(), self.id)


def _with_quoted_login(rest: str) -> str:
    """People leave a password's slashes and spaces as they are, and libpq would take its end for a host."""
    login, at, server = rest.rpartition("@")
    user, colon, password = login.partition(":")
    if not at or (not colon and "/" in user):
        return rest
    if "@" in password or re.search(r"[/?]", user) or re.search(r"\?\w+=", password):
        raise WarmstartError("the store's URL has an @ that could be a part of its password. Write such an @ as %40.")
    return f"{quote(unquote(user), safe='')}{colon}{quote(unquote(password), safe='')}@{server}"


def _libpq_parameters(text: str) -> dict[str, str]:
    require_extra("serve", "a PostgreSQL store", "psycopg")
    import psycopg

    unreadable = WarmstartError(
        f"the store's URL or connection string cannot be read. {_FORMS} Quote a value that has spaces in a connection "
        "string, and start a file's name with ./ if it has an equals sign."
    )
    try:
        parameters = {key: str(value) for key, value in psycopg.conninfo.conninfo_to_dict(text).items()}
    except (psycopg.Error, ValueError):
        raise unreadable from None
    if not re.fullmatch(r"[\d,]*", parameters.get("port", "")) or re.search(r"[=;@]", parameters.get("host", "")):
        raise unreadable
    return parameters
