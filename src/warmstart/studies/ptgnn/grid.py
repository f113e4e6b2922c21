"""Every backbone under every variant."""

from collections.abc import Callable, Mapping
from itertools import product

from warmstart.models.neural.ptgnn.backbones import BACKBONES
from warmstart.studies.lab import Entry
from warmstart.studies.samples import Sample, pooled

VARIANTS = ("plain", "basic", "meta", "nsampler", "full")


def grid(tuned_as: Callable[[str], str]) -> dict[str, Entry]:
    """`tuned_as` gives the variant whose options a variant takes. They are tuned on the default backbone."""
    return {
        label(backbone, variant): Entry(f"ptgnn:variant={tuned_as(variant)}").but(variant=variant, backbone=backbone)
        for backbone, variant in product(BACKBONES, VARIANTS)
    }


def label(backbone: str, variant: str) -> str:
    return f"{backbone}, {variant}"


def over_backbones(rows: Mapping[str, Mapping[str, Sample]]) -> dict[str, dict[str, Sample]]:
    """Each variant's mean."""
    columns = next(iter(rows.values()))
    return {
        variant: {column: pooled(rows[label(name, variant)][column] for name in BACKBONES) for column in columns}
        for variant in VARIANTS
    }
