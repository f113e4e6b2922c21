import numpy as np
from scoring import cosines, fitted, scores


def test_userknn_sums_the_rows_of_the_nearest_other_users(data, rows):
    model, similar = fitted(data, "userknn", neighbours=7, shrink=2), cosines(rows, 2)
    for user in range(10):
        nearest = np.argsort(-similar[user].round(6), kind="stable")[:7]
        assert np.allclose(scores(model, data, user=user), similar[user, nearest] @ rows[nearest], atol=1e-5)
