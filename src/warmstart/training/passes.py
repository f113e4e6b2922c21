"""A fit stops early against a validation split, and then trains again on all the data for the best epochs."""

from collections.abc import Iterator

from warmstart.arrays import Sparse
from warmstart.data.dataset import Dataset
from warmstart.errors import warn
from warmstart.training.run import Run
from warmstart.training.trainer import Trainer, check_device, limit_torch
from warmstart.training.validation import MIN_USERS, SampledValidation, Validation

UNVALIDATED_EPOCHS = 50


def fit_passes(
    data: Dataset, run: Run, epochs: int, patience: int, keep: Sparse | None = None, validation_size: float = 1.0
) -> Iterator[tuple[Dataset, Trainer]]:
    """Yield the data and the trainer of each pass through a model's stages. The last has all the data.

    Pairs in `keep` have shaped the starting vectors, and so cannot validate them.
    """
    check_device(run.device)
    limit_torch()
    if patience and run.stopping is not None and len(run.stopping.users) >= MIN_USERS:
        yield data, Trainer(run, epochs, patience, SampledValidation(data, run.stopping))
        return
    validation = Validation.split(data, run.rng("validation"), keep, validation_size) if patience else None
    if validation is not None:
        trainer = Trainer(run, epochs, patience, validation)
        yield validation.train, trainer
        if (last := run.reports[-1]).validation_ndcg is not None and last.validation_ndcg < validation.popularity_ndcg:
            warn(f"this model does worse than popularity ({last}). Try other options, or --model popularity.")
        trainer = trainer.for_refit()
    elif patience:
        trainer = Trainer(run, min(epochs, UNVALIDATED_EPOCHS))
        missing = "two items or more" if keep is None else "items that the pre-trained stage has not seen"
        warn(
            f"under {MIN_USERS} users have {missing}, which is too few to validate on, so each stage runs "
            f"{trainer.epochs} epochs. To choose that number yourself, set patience=0 and epochs."
        )
    else:
        trainer = Trainer(run, epochs)
    yield data, trainer
