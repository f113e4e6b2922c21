from helpers import dataset

import warmstart as ws
from warmstart.evaluation.backtest import FEWEST_USERS, backtest
from warmstart.events import ADDED_VALUE, INTERACTION, Event


def test_only_a_like_that_stands_is_an_answer():
    users = [f"user {number}" for number in range(FEWEST_USERS + 5)]
    models = [ws.fit(dataset(dict.fromkeys(users, "x")), "popularity").fitted] * 2
    values = [ADDED_VALUE, "-1", '{"type": "impression"}', '{"type": "view"}', *[""] * (len(users) - 4)]
    events = [Event(INTERACTION, user, "P", 1, False, value) for user, value in zip(users, values, strict=True)]
    assert backtest(models, events).users == len(users) - 3
