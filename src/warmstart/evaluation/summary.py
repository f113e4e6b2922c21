"""All that an evaluation found, and how every format reads it."""

from dataclasses import dataclass
from functools import cached_property

from warmstart.evaluation.cells import Cell, Comparison
from warmstart.metrics import ACCURACY

METRICS = (*ACCURACY, "coverage", "novelty")


@dataclass(frozen=True)
class Summary:
    """The fields are the keys of the JSON."""

    written_by: str
    protocol: str
    description: str
    data: str
    seeds: list[int]
    split_seed: int | None
    cutoffs: list[int]
    against: str | None
    alpha: float
    notes: list[str]
    failures: dict[str, str]
    results: list[Cell]
    comparisons: list[Comparison]

    @cached_property
    def tables(self) -> dict[str, list[str]]:
        """The metrics of each table, by its title. The first of them leads."""
        lists = {f"Lists of {cutoff}": [f"{metric}@{cutoff}" for metric in METRICS] for cutoff in self.cutoffs}
        return lists or {"Rebuilt vectors": ["spearman", "cosine"]}

    @cached_property
    def scenarios(self) -> dict[str, list[Cell]]:
        cells: dict[str, list[Cell]] = {}
        for cell in self.results:
            cells.setdefault(cell.scenario, []).append(cell)
        return cells

    def reference(self, cell: Cell, metric: str) -> str:
        """The model that a cell is marked against: itself on the real graph, the chosen one, or the best."""
        if cell.shuffled:
            return cell.model
        return self.against or self.best(cell.scenario, metric).model

    def best(self, scenario: str, metric: str) -> Cell:
        # The name settles a tie, so that the order of the models changes no mark.
        return max(self.scenarios[scenario], key=lambda cell: (not cell.shuffled, cell.metrics[metric], cell.model))

    def test(self, cell: Cell, metric: str) -> Comparison | None:
        """The test between a cell and its reference."""
        return self._tests.get(
            (cell.scenario, metric, frozenset((cell.model, self.reference(cell, metric))), cell.shuffled)
        )

    def verdict(self, cell: Cell, metric: str) -> int:
        """1 or -1 where a cell is significantly above or below its reference, else 0."""
        test = self.test(cell, metric)
        if test is None or not test.significant:
            return 0
        is_first = test.model == cell.model and not cell.shuffled
        return 1 if (test.difference > 0) == is_first else -1

    @cached_property
    def _tests(self) -> dict[tuple[str, str, frozenset[str], bool], Comparison]:
        return {
            (test.scenario, test.metric, frozenset((test.model, test.against)), test.shuffled): test
            for test in self.comparisons
        }
