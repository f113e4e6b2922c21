import pytest
from helpers import contents, dataset

ITEMS = {"a": "tuvw", "b": "tuvx", "c": "uvy", "d": "tuxz", "e": "z", "f": "tuw"}
# g has friends but no items, and f has items but no friends.
FRIENDS = {"a": "bc", "b": "c", "c": "d", "d": "e", "g": "e"}


@pytest.fixture(scope="session")
def data():
    return dataset(ITEMS, FRIENDS)


@pytest.fixture(scope="session")
def older(community):
    """It lacks every fifth user and item, so indices shift as well, and has one of each that later goes."""
    interactions, friends, _ = contents(community)
    users, items = set(community.users) - set(list(community.users)[::5]), set(list(community.items)[::5])
    histories = {user: [item for who, item in interactions if who == user and item not in items] for user in users}
    ties = {user: [friend for who, friend in friends if who == user and friend in users] for user in users}
    return dataset(histories | {"aaa": ["band001", "retired"]}, ties)
