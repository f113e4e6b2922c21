"""All that the sittings of one evaluation have in common, so that a worker is sent it once."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from warmstart.data.dataset import Dataset
from warmstart.evaluation.exam import Exam
from warmstart.evaluation.protocols import find_protocol
from warmstart.evaluation.sitting import Sitting, explain, sit
from warmstart.models.registry import ModelChoice


class Paper(NamedTuple):
    choice: ModelChoice
    seed: int
    split_seed: int
    shuffled: bool


@dataclass
class Hall:
    data: Dataset
    protocol: str
    groups: tuple[int, ...]
    cutoffs: tuple[int, ...]
    device: str
    progress: bool | None
    _exams: dict[tuple[int, bool], Exam] = field(default_factory=dict)
    """Of the latest split."""

    def exam(self, split_seed: int, shuffled: bool) -> Exam:
        if (split_seed, False) not in self._exams:
            exam = find_protocol(self.protocol).exam(self.data, split_seed).grouped(self.data.activity, self.groups)
            self._exams = {(split_seed, False): exam}
        if (split_seed, shuffled) not in self._exams:
            self._exams[split_seed, True] = self._exams[split_seed, False].shuffled()
        return self._exams[split_seed, shuffled]

    def sit(self, paper: Paper) -> Sitting | str:
        """The result, or why the model failed."""
        exam = self.exam(paper.split_seed, paper.shuffled)
        try:
            return sit(exam, paper.choice, paper.seed, self.cutoffs, self.device, self.progress)
        except Exception as error:
            return explain(error)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_exams": {}}
