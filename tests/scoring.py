"""These helpers reach a model's own scores, below the recommender."""

import numpy as np

import warmstart as ws
from warmstart.arrays import from_rows
from warmstart.data.batch import QueryBatch


def fitted(data, name, **options):
    return ws.fit(data, name, **options).fitted.model


def scores(model, data, history=(), friends=(), user=-1):
    query = np.array([user]), from_rows([friends], len(data.users)), from_rows([history], len(data.items))
    return model.score(QueryBatch.resolve(data, *query))[0]


def cosines(rows, shrink):
    norms = np.linalg.norm(rows, axis=1)
    return rows @ rows.T / (np.outer(norms, norms) + shrink) * (1 - np.eye(len(rows)))
