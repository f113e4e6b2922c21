"""Items are alike by their terms, their sentence vectors and the audiences that those predict."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.scoring import project
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.vectors import unit_rows

RESCORED = 1000
AUDIENCE_WEIGHT = 0.5


def content_cosines(index: FeatureIndex, items: Array, others: Array) -> Array:
    """Return others by items."""
    content = index.content
    cosines = content.cosines(items, others)
    if len(content.sentences):
        cosines = (cosines + project(content.sentences, items, content.sentences[others]).clip(0)) / 2
    return cosines


def similar_by_content(index: FeatureIndex, item: int) -> Array:
    """Every item gets a similarity from 0 to 1, which is 0 if it has nothing in common with this one."""
    content, own = index.content, np.array([item], np.int32)
    (cosines,) = content_cosines(index, np.arange(index.shape[1], dtype=np.int32), own)
    nearest = index.leading(cosines, RESCORED)
    vectors = unit_rows(content.predicted(np.append(own, nearest))[0] - content.usual_audience)
    scores = cosines * (1 - AUDIENCE_WEIGHT)
    alike = project(vectors, np.arange(1, len(vectors), dtype=np.int32), vectors[:1])[0]
    scores[nearest] += AUDIENCE_WEIGHT * alike.clip(0) * cosines[nearest]
    return np.asarray(scores)
