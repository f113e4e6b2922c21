"""The items' vectors from a sentence encoder, where the option `text_model` names one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from warmstart.arrays import Array
from warmstart.caching import cached_property
from warmstart.data.attributes import name_and_value
from warmstart.data.ids import Strings
from warmstart.data.quantities import number_in
from warmstart.errors import WarmstartError, warn
from warmstart.models.new_items import Description
from warmstart.models.ranker.content.encoder import CACHED_AT_ONCE, SentenceEncoder, load_encoder
from warmstart.models.ranker.stored import HALF, Stored, round_to_half
from warmstart.models.ranker.vectors import unit_rows
from warmstart.training.progress import progress_bar

LONGEST_ENCODED = 2000


@dataclass(frozen=True, eq=False)
class SentenceVectors(Stored):
    encoder: Strings
    """It has the encoder's name and its fingerprint, or nothing."""
    centre: Array
    vectors: Array = field(metadata=HALF)
    """They have length one after the centre is taken off, and are zero for an item without text."""

    @classmethod
    def of(cls, descriptions: Sequence[Description], name: str, progress: bool) -> Self:
        if not name:
            return cls(Strings.of([]), np.zeros(0, np.float32), np.zeros((0, 0), np.float32))
        if (folder := Path(name).expanduser()).is_dir():
            name = str(folder.absolute())
        if not any(texts := [_text_of(*each) for each in descriptions]):
            raise WarmstartError("text_model needs items with titles or descriptions. Give --items, or leave it out.")
        encoder, blocks = load_encoder(name), []
        with progress_bar("text_model", -(-len(texts) // CACHED_AT_ONCE), "block", progress) as advance:
            for block in encoder.vectors(texts):
                blocks.append(block)
                advance("encoding the items")
        raw, has_text = np.vstack(blocks, dtype=np.float32), np.array([*map(bool, texts)])
        centre = raw[has_text].sum(axis=0) / np.float32(has_text.sum() + 1)
        return cls(Strings.of([name, encoder.fingerprint]), centre, _centred(raw, centre, texts))

    def encode(self, descriptions: Sequence[Description]) -> Array:
        """The vectors are zero if the encoder is not to be had, so that events and queries go on."""
        if self._encoder is None:
            return np.zeros((len(descriptions), len(self.centre)), np.float32)
        texts = [_text_of(*each) for each in descriptions]
        return _centred(np.vstack([*self._encoder.vectors(texts)], dtype=np.float32), self.centre, texts)

    @cached_property
    def _encoder(self) -> SentenceEncoder | None:
        name, fingerprint = self.encoder
        try:
            if (encoder := load_encoder(name)).fingerprint == fingerprint:
                return encoder
            cause = f"text_model {name!r} has changed since the fit. Refit the model."
        except WarmstartError as error:
            cause = str(error)
        warn(f"new items count only by their words and attributes: {cause}")
        return None

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_encoder"}


def _text_of(title: str, labels: Sequence[str]) -> str:
    """The longest values are last, where the encoder cuts a text off."""
    values = sorted((name_and_value(text)[1] for text in labels), key=len)
    return ". ".join(filter(None, [title, *(value for value in values if number_in(value) is None)]))[:LONGEST_ENCODED]


def _centred(raw: Array, centre: Array, texts: Sequence[str]) -> Array:
    return round_to_half(unit_rows(raw - centre) * np.array([*map(bool, texts)])[:, None])
