from helpers import dataset

import warmstart as ws
from warmstart.evaluation.backtest import FEWEST_USERS, backtest
from warmstart.events import INTERACTION, Event


def test_an_added_item_is_no_answer_for_the_users_that_it_was_added_with():
    users = [f"user {number}" for number in range(FEWEST_USERS + 5)]
    data = dataset(dict.fromkeys(users, "x"))
    models = [ws.fit(data, "popularity").add_items({"P": users[:3]}), ws.fit(data, "popularity")]
    assert (
        backtest([each.fitted for each in models], [Event(INTERACTION, user, "P", 1, False) for user in users]).users
        == len(users) - 3
    )
