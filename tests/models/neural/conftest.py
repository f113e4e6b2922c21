import pytest
from helpers import dataset

ITEMS = {"a": "tuvw", "b": "tuvx", "c": "uvy", "d": "tuxz", "e": "z", "f": "tuw"}
# g has friends but no items, and f has items but no friends.
FRIENDS = {"a": "bc", "b": "c", "c": "d", "d": "e", "g": "e"}


@pytest.fixture(scope="session")
def data():
    return dataset(ITEMS, FRIENDS)
