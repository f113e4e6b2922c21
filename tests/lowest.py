"""Print constraints that hold each dependency to its lower bound. `make test-lowest` installs by them."""

import re
import tomllib
from pathlib import Path

EXTRAS = "neural", "serve", "export", "cluster", "studies", "text"


def lower_bounds():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [each for name in EXTRAS for each in project["optional-dependencies"][name]]
    return dict(re.match(r"([\w-]+).*?>=([\d.]+)", each).groups() for each in (*project["dependencies"], *extras))


if __name__ == "__main__":
    print(*(f"{name}=={version}" for name, version in lower_bounds().items()), sep="\n")
