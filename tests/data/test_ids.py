import pytest
from hypothesis import given
from hypothesis import strategies as st

from warmstart.data import ids
from warmstart.data.ids import IdMap

NAMES = st.text("ab\u00e9\U0001f600", min_size=1, max_size=3)


@given(st.dictionaries(NAMES, st.booleans()), NAMES, st.integers(1, 40))
def test_an_id_is_found_however_few_are_held_and_whoever_was_erased(is_erased, other, held):
    listed = ["" if is_erased[id_] else id_ for id_ in sorted(is_erased)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ids, "MOST_HELD", held)
        found = IdMap.of(listed)
        for id_ in (*is_erased, other, ""):
            assert found.find(id_) == (listed.index(id_) if id_ and id_ in listed else -1)
