"""Protocols by name. A protocol turns a dataset and a seed into a train-test split."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, unknown_name
from warmstart.evaluation.protocols import cold_items, cold_start, extrinsic, global_time, per_user, replay
from warmstart.evaluation.split import TrainTestSplit


@dataclass(frozen=True)
class EvaluationProtocol:
    summary: str
    splitter: Callable[[Dataset, int, bool], TrainTestSplit] | None
    """It takes the data, the seed, and whether to split for validation. The intrinsic protocol has none."""
    groups: tuple[int, ...] = ()
    cutoffs: tuple[int, ...] = (10,)
    about_users: bool = True
    """Whether its queries are users', who can be grouped and have their friends shuffled."""
    served: bool = False
    """Whether it ranks the whole catalogue for users, as `recommend` does, so that the privacy limits apply."""
    is_forward: bool = False
    """Whether all its answers come after all that is trained on. Otherwise nothing is recent, and nothing trends."""

    def applies_limits(self, wanted: object) -> bool:
        if not isinstance(wanted, bool):
            raise WarmstartError(f"privacy_limits must be True or False, not {wanted!r}.")
        return wanted and self.served

    def split(self, data: Dataset, seed: int, *, validation: bool = False) -> TrainTestSplit:
        assert self.splitter is not None
        split = self.splitter(data, seed, validation)
        if not any(len(scenario.users) for scenario in split.scenarios.values()):
            first = next(iter(split.scenarios.values()))
            reasons = "; ".join(f"{len(users):,} with {why}" for why, users in first.left_out.items() if len(users))
            raise WarmstartError(
                f"no user can be {'used for validation' if validation else 'tested'} under this protocol "
                f"({reasons or 'there are too few'}). Use more data, or another --protocol."
            )
        if not split.train.interactions.nnz:
            raise WarmstartError("this protocol leaves nothing to train on. Use more data, or another --protocol.")
        return split if self.is_forward else replace(split, train=replace(split.train, has_present=False))


PROTOCOLS = {
    "replay": EvaluationProtocol(
        "Models are fitted on the first 70% of the log, then asked and told the rest in steps; all items are ranked.",
        replay.steps_after_the_fit,
        served=True,
        is_forward=True,
    ),
    "newcomers": EvaluationProtocol(
        "Users hidden from training name some friends and items; all items are ranked.",
        cold_start.newcomers,
        served=True,
    ),
    "holdout": EvaluationProtocol(
        "Each user's items are split 8:1:1 at random; all items are ranked.", per_user.holdout, served=True
    ),
    "time": EvaluationProtocol(
        "The latest tenth of all interactions is hidden; all items are ranked.",
        global_time.latest_tenth,
        served=True,
        is_forward=True,
    ),
    "paper": EvaluationProtocol(
        "One item of each user is ranked among 100 negatives, in ten test sets.", per_user.leave_one_out
    ),
    "activity": EvaluationProtocol(
        "One item of each user is ranked among 100 negatives, in ten test sets; users are grouped by their items.",
        per_user.leave_one_out,
        groups=(5, 10, 15, 20),
    ),
    "extreme": EvaluationProtocol(
        "Users with under five items lose them all and name their friends; one item is ranked among 100 negatives.",
        cold_start.extreme,
    ),
    "cold-items": EvaluationProtocol(
        "Items hidden from training are added with their first users; only those items are ranked.",
        cold_items.cold_items,
    ),
    "extrinsic": EvaluationProtocol(
        "Cold users keep a tenth of their items in training; all items are ranked.",
        extrinsic.cold_users,
        cutoffs=(20,),
        served=True,
    ),
    "extrinsic-items": EvaluationProtocol(
        "Cold items keep a tenth of their users in training; all users are ranked for each.",
        extrinsic.transposed,
        cutoffs=(20,),
        about_users=False,
    ),
    "intrinsic": EvaluationProtocol(
        "Well-observed nodes are cut to a few neighbours, from which their vectors are rebuilt.",
        None,
        cutoffs=(),
        about_users=False,
    ),
}


def find_protocol(name: str) -> EvaluationProtocol:
    if not isinstance(name, str) or name not in PROTOCOLS:
        raise WarmstartError(unknown_name("protocol", str(name), PROTOCOLS))
    return PROTOCOLS[name]


def default_protocol(data: Dataset | None) -> str:
    """Either answer takes the same options, so those can be checked before there is data."""
    return "replay" if data is not None and replay.can_replay(data) else "newcomers"
