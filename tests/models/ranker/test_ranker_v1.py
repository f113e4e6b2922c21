from pathlib import Path

from warmstart.arrays import nest, unnest
from warmstart.data.ids import Strings
from warmstart.models.ranker.model import RankerState
from warmstart.persistence import modelfile
from warmstart.persistence.migrations.ranker_v1 import renamed

FILE = Path(__file__).parents[2] / "fixtures" / "v1" / "ranker.model"


def test_every_array_gets_a_name_that_the_ranker_reads_and_other_arrays_keep_theirs():
    old = modelfile.read(FILE)[1]
    new = renamed(old)
    assert len(new) == len(old) and unnest("data", new).keys() == unnest("data", old).keys()
    assert RankerState.from_arrays(unnest("model", new)).to_arrays().keys() == unnest("model", new).keys()


def test_the_features_of_ratings_and_times_are_renamed_too():
    names = {
        "weights.fond_friends": "weights.rated_friends",
        "weights.fond_alike": "weights.rated_similarity",
        "weights.fondness": "weights.rating_percentile",
        "times.era": "times.time_percentile",
        "times.era_gap": "times.time_percentile_gap",
    }
    old = modelfile.read(FILE)[1] | nest("model.scorer.scaling.names", Strings.of(names).to_arrays())
    assert list(Strings.from_arrays(unnest("model.scorer.scaler.names", renamed(old)))) == list(names.values())
