"""What kind of people have an item."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from warmstart.arrays import from_rows
from warmstart.models.ranker.index.audiences import audience_traits

USERS, ITEMS = 6, 5


def rows(width, least):
    return st.lists(st.sets(st.integers(0, width - 1), min_size=least), min_size=USERS, max_size=USERS)


@given(rows(ITEMS - 1, 1), rows(USERS, 0))
def test_the_traits_are_means_over_an_items_users(items, friends):
    likes = from_rows([sorted(each) for each in items], ITEMS)
    ties = from_rows([sorted(each - {user}) for user, each in enumerate(friends)], USERS)
    traits = audience_traits(likes, likes.T.tocsr(), ties)
    has, knows = likes.toarray(), ties.toarray()
    mainstream = has @ np.log1p(has.sum(0)) / has.sum(1)
    for item in np.flatnonzero(has.sum(0)):
        users = np.flatnonzero(has[:, item])
        within, share = knows[np.ix_(users, users)].sum(1), 1 / (len(users) + 1)
        means = np.log1p(has.sum(1)), np.log1p(knows.sum(1)), mainstream
        wanted = [*(each[users].mean() for each in means), (within > 0).sum() * share, within.sum() * share**2]
        np.testing.assert_allclose(traits[item], [*wanted, (1 / (1 + has.sum(1)))[users].mean()], rtol=1e-5)
    usual = np.average(traits[:ITEMS], axis=0, weights=has.sum(0))
    np.testing.assert_allclose(traits[-2:], [usual, usual], rtol=1e-5)
