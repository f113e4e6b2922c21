"""Models from outside the package."""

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
