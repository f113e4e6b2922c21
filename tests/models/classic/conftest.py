import pytest

import warmstart as ws


@pytest.fixture(scope="session")
def data():
    return ws.Dataset.synthetic(120, 40, items_per_user=8, seed=2)


@pytest.fixture(scope="session")
def rows(data):
    return data.interactions.toarray().astype(float)
