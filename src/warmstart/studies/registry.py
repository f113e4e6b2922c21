"""Studies by name. A study's module is imported only when it is asked for."""

from typing import NamedTuple

from warmstart.errors import WarmstartError, unknown_name


class Study(NamedTuple):
    title: str
    function: str
    """The path is under `warmstart.studies`. The function takes a `StudyContext` and returns `Findings`."""


STUDIES = {
    "sgp-main": Study("SGP beside all the baselines", "sgp.overall:main_table"),
    "sgp-stages": Study("Pre-training alone, beside full SGP", "sgp.overall:stages"),
    "sgp-variants": Study("SGP's four reconstructions and two readouts", "sgp.distillation:variants"),
    "sgp-components": Study("SGP over the number of Gaussians, k", "sgp.distillation:components"),
    "sgp-groups": Study("SGP's gains by the user's number of items", "sgp.cold:user_groups"),
    "sgp-extreme": Study("SGP for users who have only friends", "sgp.cold:extreme_cold_start"),
    "sgp-friendships": Study("SGP and DiffNet++ as friendships are dropped", "sgp.social:dropped_friendships"),
    "sgp-widths": Study("SGP and LightGCN over cut-offs and widths", "sgp.overall:cutoffs_and_widths"),
    "sgp-tsne": Study("Users, friends and items under SGP and MF", "sgp.embedding_plot:embedding_plot"),
    "sgp-trust": Study("SGP on directed trust", "sgp.social:directed_trust"),
    "ptgnn-intrinsic": Study("Rebuilding vectors, by backbone, variant, K and depth", "ptgnn.intrinsic:intrinsic"),
    "ptgnn-extrinsic": Study("Recommending to cold users, by backbone and variant", "ptgnn.extrinsic:extrinsic"),
}


def find_study(name: str) -> Study:
    if name not in STUDIES:
        raise WarmstartError(unknown_name("study", name, STUDIES))
    return STUDIES[name]
