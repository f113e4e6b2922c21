"""Models from outside the package."""

import os
import signal
import tempfile
import time
from pathlib import Path
from typing import ClassVar

import numpy as np

from warmstart.extend import Config, Model


class Options(Config):
    backwards: bool = False


class Alphabetical(Model):
    config_type = Options
    uses = ("history",)

    def __init__(self, order):
        self.order = order

    @classmethod
    def fit(cls, data, config, run):
        return cls(np.arange(len(data.items)) * (1 if config.backwards else -1))

    def score(self, queries):
        return np.tile(self.order, (len(queries), 1))

    def to_arrays(self):
        return {"order": self.order}

    @classmethod
    def from_arrays(cls, arrays, data, config):
        return cls(arrays["order"])


class Broken(Alphabetical):
    def score(self, queries):
        return super().score(queries) * np.nan


class Indifferent(Alphabetical):
    """Gives every item the same score, and stands by it."""

    falls_back = False

    def score(self, queries):
        return np.zeros((len(queries), len(self.order)))


class Gated(Alphabetical):
    """A long list waits for a file in the temporary folder."""

    def score(self, queries):
        folder = Path(tempfile.gettempdir())
        while queries.requests[0].n > 1000 and not (folder / "gate").exists():
            (folder / "entered").touch()
            time.sleep(0.02)
        return super().score(queries)


class Crashing(Alphabetical):
    @classmethod
    def fit(cls, data, config, run):
        raise ZeroDivisionError("<b>&_%$\x1b[2J")


class Vandal(Alphabetical):
    @classmethod
    def fit(cls, data, config, run):
        data.interactions.indices[:] = 0
        data.friends.indices[:] = 0
        return super().fit(data, config, run)


class BlendOptions(Config):
    search_space: ClassVar = {"friends": (0.0, 1.0, 10.0, 100.0), "popularity": (-1.0, 1.0)}
    paper_grid: ClassVar = {"friends": (1.0, 2.0, 3.0)}

    friends: float = 0.5
    popularity: float = 1.0
    note: str = ""


class Blend(Model):
    """A weighted sum of two counts: quick to fit, and with options that matter."""

    config_type = BlendOptions
    uses = ("friends",)
    reconstruction = True

    def __init__(self, data, config):
        self.popularity, self.config = data.popularity, config

    @classmethod
    def fit(cls, data, config, run):
        return cls(data, config)

    def score(self, queries):
        shared = (queries.friends @ queries.friend_history).toarray()
        return self.config.friends * shared + self.config.popularity * self.popularity

    def to_arrays(self):
        return {}

    @classmethod
    def from_arrays(cls, arrays, data, config):
        return cls(data, config)


class Fatal(Alphabetical):
    """As if it ran out of memory."""

    @classmethod
    def fit(cls, data, config, run):
        os.kill(os.getpid(), signal.SIGKILL)
