"""Every backbone under every variant."""

from collections.abc import Callable
from itertools import product

from warmstart.evaluation.significance import MetricSample, pooled
from warmstart.evaluation.specs import ModelSpec
from warmstart.models.neural.ptgnn.backbones import BACKBONES
from warmstart.studies.findings import SampleGrid

VARIANTS = ("plain", "basic", "meta", "nsampler", "full")


def grid(tuned_as: Callable[[str, str], str]) -> dict[str, ModelSpec]:
    """`tuned_as` gives, for a backbone and a variant, the model whose tuned options they take."""
    return {
        label(backbone, variant): ModelSpec(tuned_as(backbone, variant)).with_options(
            variant=variant, backbone=backbone
        )
        for backbone, variant in product(BACKBONES, VARIANTS)
    }


def label(backbone: str, variant: str) -> str:
    return f"{backbone}, {variant}"


def over_backbones(rows: SampleGrid) -> dict[str, dict[str, MetricSample]]:
    """Return each variant's mean over the backbones."""
    columns = next(iter(rows.values()))
    return {
        variant: {column: pooled(rows[label(name, variant)][column] for name in BACKBONES) for column in columns}
        for variant in VARIANTS
    }
