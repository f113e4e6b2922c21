"""Protocols by name. A protocol turns a dataset and a seed into an exam."""

from collections.abc import Callable
from dataclasses import dataclass

from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, unknown_name
from warmstart.evaluation.exam import Exam
from warmstart.evaluation.protocols import cold_items, cold_start, extrinsic, global_time, per_user


@dataclass(frozen=True)
class Protocol:
    summary: str
    split: Callable[[Dataset, int, bool], Exam] | None
    """Takes the data, the seed, and whether to set the validation form, which holds none of that seed's answers.

    None for the protocol that ranks nothing.
    """
    groups: tuple[int, ...] = ()
    cutoffs: tuple[int, ...] = (10,)
    about_users: bool = True
    """Whether its cases are users, who can be grouped and have their friends shuffled."""

    def exam(self, data: Dataset, seed: int, *, validation: bool = False) -> Exam:
        assert self.split is not None
        exam = self.split(data, seed, validation)
        if not any(len(scenario.people) for scenario in exam.scenarios.values()):
            first = next(iter(exam.scenarios.values()))
            reasons = "; ".join(f"{len(users):,} with {why}" for why, users in first.left_out.items() if len(users))
            raise WarmstartError(
                f"no user can be {'used for validation' if validation else 'tested'} under this protocol "
                f"({reasons or 'there are too few'}). Use more data, or another --protocol."
            )
        if not exam.train.interactions.nnz:
            raise WarmstartError("this protocol leaves nothing to train on. Use more data, or another --protocol.")
        return exam


DEFAULT_PROTOCOL = "newcomers"
PROTOCOLS = {
    "newcomers": Protocol(
        "Users hidden from training name some friends and items; all items are ranked.", cold_start.newcomers
    ),
    "holdout": Protocol("Each user's items are split 8:1:1 at random; all items are ranked.", per_user.holdout),
    "time": Protocol("The latest tenth of all interactions is hidden; all items are ranked.", global_time.latest_tenth),
    "paper": Protocol("One item of each user is ranked among 100 negatives, in ten test sets.", per_user.leave_one_out),
    "activity": Protocol(
        "One item of each user is ranked among 100 negatives, in ten test sets; users are grouped by their items.",
        per_user.leave_one_out,
        groups=(5, 10, 15, 20),
    ),
    "extreme": Protocol(
        "Users with under five items lose them all and name their friends; one item is ranked among 100 negatives.",
        cold_start.extreme,
    ),
    "cold-items": Protocol(
        "Items hidden from training are added with their first users; only those items are ranked.",
        cold_items.cold_items,
    ),
    "extrinsic": Protocol(
        "Cold users keep a tenth of their items in training; all items are ranked.", extrinsic.cold_users, cutoffs=(20,)
    ),
    "extrinsic-items": Protocol(
        "Cold items keep a tenth of their users in training; all users are ranked for each.",
        extrinsic.mirrored,
        cutoffs=(20,),
        about_users=False,
    ),
    "intrinsic": Protocol(
        "Well-observed nodes are cut to a few neighbours, from which their vectors are rebuilt.",
        None,
        cutoffs=(),
        about_users=False,
    ),
}


def find_protocol(name: str) -> Protocol:
    if not isinstance(name, str) or name not in PROTOCOLS:
        raise WarmstartError(unknown_name("protocol", str(name), PROTOCOLS))
    return PROTOCOLS[name]
