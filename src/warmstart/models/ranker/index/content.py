"""The items' content as of now. What is known of each term dates from the fit."""

from collections.abc import Iterable, Sequence

import numpy as np

from warmstart.arrays import Array, grown, ranges
from warmstart.data.attributes import name_and_value
from warmstart.kernels import content
from warmstart.kernels.scoring import project
from warmstart.models.new_items import Description
from warmstart.models.ranker.content.audience_map import SCALARS, AudienceMap
from warmstart.models.ranker.content.corpus import Corpus, idf, place_rows, term_rows
from warmstart.models.ranker.content.terms import KINDS, MAX_TERMS, Analyser
from warmstart.online.live.adjacency import Adjacency, Entries, SparseAccumulator


class ContentIndex:
    def __init__(self, corpus: Corpus, audience_map: AudienceMap, popularity: Array, names: Iterable[str]) -> None:
        self._corpus, self._map, self.analyser = corpus, audience_map, Analyser(corpus.quantiles)
        self._sentence_map = np.ascontiguousarray(audience_map.sentences.T)
        self._later_terms: dict[str, int] = {}
        items = np.arange(len(popularity), dtype=np.int32)
        entries = _entries(items, corpus.indptr, corpus.indices, corpus.weights)
        self.of_item = Adjacency(entries, (len(items), len(corpus.vocabulary)))
        self.kinds, self.fitted_kinds = corpus.kinds, np.unique(corpus.kinds[corpus.frequencies > 1]).tolist()
        self.usual_weights = (corpus.matrix.T @ (popularity / max(1, popularity.sum()))).astype(np.float32)
        """Each term has its mean weight over the interactions."""
        self.attribute_names, self._holders = sorted(names), corpus.frequencies.copy()
        self.places, self.sentences = corpus.places.copy(), corpus.sentences.vectors.copy()
        self.appeal = np.zeros(len(items), np.float32)
        """It is the log of the popularity that an item's content predicts, over that of an average item."""
        self._predict_appeal(items)
        self.usual_audience = audience_map.centre

    @property
    def is_described(self) -> Array:
        return np.asarray(self.of_item.sizes > 0)

    def links_to_others(self, items: Array) -> bool:
        """Whether one of these items has content that another item has too."""
        if not len(items) or not self.of_item.width:
            return False
        terms = self._terms_of(items)
        return bool((self._holders[terms] > 1).any() or (len(self.sentences) and len(terms)))

    def _terms_of(self, items: Array) -> Array:
        return np.asarray(self.of_item.columns[ranges(self.of_item.starts[items], self.of_item.sizes[items])])

    def resize(self, items: int) -> None:
        self.of_item.resize((items, self.of_item.width))
        self.appeal = grown(self.appeal, items)
        self.places, self.sentences = (grown(each, items * bool(len(each))) for each in (self.places, self.sentences))

    def describe(self, items: Array, descriptions: Sequence[Description]) -> None:
        corpus, analysed = self._corpus, [self.analyser(*each) for each in descriptions]
        columns, fitted, known = corpus.columns, len(corpus.indptr) - 1, len(self._later_terms)
        kinds = []

        def idf_of(term: str) -> float:
            return idf(term, int(corpus.frequencies[columns[term]]) if term in columns else 0, fitted)

        def column_of(term: str) -> int:
            if (column := self._number(term)) < 0:
                column = self._later_terms[term] = len(columns) + len(self._later_terms)
                kinds.append(KINDS.index(term[0]))
            return column

        entries = _entries(items, *term_rows(analysed, idf_of, column_of))
        names = {name_and_value(text)[0] for _, labels in descriptions for text in labels}
        self.attribute_names = sorted(names.union(self.attribute_names))
        self.kinds = np.append(self.kinds[: len(columns) + known], np.array(kinds, np.int8))
        self.usual_weights, self.of_item.width = grown(self.usual_weights, len(self.kinds)), len(self.kinds)
        self._holders = grown(self._holders, len(self.kinds))
        np.subtract.at(self._holders, self._terms_of(items), 1)
        np.add.at(self._holders, entries.columns, 1)
        self.of_item.sizes[items] = 0
        self.of_item.insert(entries)
        if len(self.places):
            self.places[items] = place_rows([each.place for each in analysed])
        if len(self.sentences):
            self.sentences[items] = corpus.sentences.encode(descriptions)
        self._predict_appeal(items)

    def forget(self, is_forgotten: Array) -> None:
        self.of_item.sizes[is_forgotten] = 0
        for values in filter(len, (self.places, self.sentences)):
            values[is_forgotten] = 0

    def column(self, term: str) -> int:
        """It is -1 for a term that no item has."""
        return number if (number := self._number(term)) >= 0 and self._holders[number] else -1

    def _number(self, term: str) -> int:
        return self._corpus.columns.get(term, self._later_terms.get(term, -1))

    def weighted_sum(self, items: Array, weights: Array) -> SparseAccumulator:
        """Sum the items' vectors, with a column of weights for each channel."""
        return self.of_item.scatter_add(items, weights, MAX_TERMS, weights.shape[1])

    def products(self, items: Array, vectors: SparseAccumulator) -> Array:
        """Return the items' products with each channel, as channels by items."""
        return content.sparse_products(self.of_item.arrays, items, vectors.slots, vectors.sums)

    def cosines(self, items: Array, others: Array) -> Array:
        """Return the cosines of the terms, as others by items."""
        return content.pair_products(self.of_item.arrays, self.of_item.width, items, others)

    def predicted(self, items: Array) -> tuple[Array, Array]:
        """Return the latent vectors that the items' content predicts, and the map's `SCALARS` by items."""
        outputs = content.mapped_rows(self.of_item.arrays, items, self._map.terms)
        if len(self._map.sentences):
            outputs += project(self.sentences, items, self._sentence_map).T
        return np.ascontiguousarray(outputs[:, : -len(SCALARS)]), outputs[:, -len(SCALARS) :].T

    def _predict_appeal(self, items: Array) -> None:
        terms, sentences = (each[:, [-len(SCALARS)]].copy() for each in (self._map.terms, self._map.sentences))
        self.appeal[items] = content.mapped_rows(self.of_item.arrays, items, terms)[:, 0]
        if len(sentences):
            self.appeal[items] += project(self.sentences, items, sentences.reshape(1, -1))[0]


def _entries(items: Array, indptr: Array, columns: Array, weights: Array) -> Entries:
    """A term's key is its place in the item's vector, which does not depend on the order in which terms came."""
    sizes = np.diff(indptr)
    keys = np.arange(len(columns)) - np.repeat(indptr[:-1], sizes)
    return Entries(np.repeat(items, sizes), columns, keys, weights[:, None])
