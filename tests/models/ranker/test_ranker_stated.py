"""Profiles and interests, on a synthetic site where a person's country and age say which genre they like."""

import json
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from helpers import ids, plays

import warmstart as ws

GENRES, COUNTRIES, USERS = ["jazz", "folk", "metal", "soul"], ["PT", "DE"], 400
SECRETS = [f"secret{number}" for number in range(5)]


@pytest.fixture(scope="module")
def tables():
    rng, numbers = np.random.default_rng(0), np.arange(USERS)
    users = pd.DataFrame({"user": [f"u{n}" for n in numbers], "country": np.array(COUNTRIES)[numbers % 2]})
    users["age"], users["sign"] = rng.integers(18, 40, USERS) + 30 * (numbers // 2 % 2), rng.integers(12, size=USERS)
    users.loc[:2, "country"], users["email"] = "Tuvalu", [f"u{n}@example.com" for n in numbers]
    items = pd.DataFrame({"item": [f"i{n}" for n in range(120)], "genre": GENRES * 30})
    items["title"] = [f"Live at night {n}" if n % 10 == 3 else f"Record {n}" for n in range(120)]
    rows = [(f"u{user}", secret) for user in range(3) for secret in SECRETS]
    for user in range(USERS):
        odds = np.where(np.arange(120) % 4 == user % 4, 10, 1) / (np.arange(120) + 40)
        rows += [(f"u{user}", item) for item in rng.choice(items.item, 8, replace=False, p=odds / odds.sum())]
    return {"interactions": pd.DataFrame(rows, columns=["user", "item"]), "items": items, "users": users}


@pytest.fixture(scope="module")
def fitted(tables):
    return ws.fit(ws.Dataset.load(**tables), quality="fast", episodes=600, without="trees")


@pytest.fixture
def model(fitted):
    return deepcopy(fitted)


def share_of(genre, answer):
    return np.mean([item[0] == "i" and GENRES[int(item[1:]) % 4] == genre for item in ids(answer)])


def test_attributes_that_predict_taste_combine_and_a_useless_one_changes_nothing(fitted):
    for number, genre in enumerate(GENRES):
        profile = {"Country": COUNTRIES[number % 2].lower(), "age": 25.5 + 30 * (number // 2)}
        answer = fitted.recommend(profile=profile, explain=True)
        assert answer.basis == ["profile"] and share_of(genre, answer) >= 0.8
        assert "popular with people like you" in str(answer.items[0].reason)
        assert fitted.recommend(profile=profile | {"sign": 3}, explain=True) == answer
    assert fitted.recommend(profile={"sign": 3}) == fitted.recommend()
    assert fitted.recommend(profile={"contry": "PT"}).unknown["profile"] == ["contry"]


def test_a_tiny_group_is_not_used_and_one_member_lifts_nothing(model):
    assert model.recommend(profile={"country": "Tuvalu"}, n=200) == model.recommend(n=200)
    model.update(interactions=[*plays("u4", ["ours"]), *plays("u5", ["theirs"])])
    scores = model.recommend(profile={"country": "PT"}, candidates=["ours", "theirs"]).items
    assert scores[0].score == scores[1].score


def test_stored_attributes_count_and_a_profile_overrules_them(model, store, tmp_path):
    model.save(tmp_path / "model")
    ws.load(tmp_path / "model", store=store).update(users=[{"user": "new", "attributes": {"country": "DE", "age": 60}}])
    model = ws.load(tmp_path / "model", store=store)
    assert model.recommend(user="new") == model.recommend(profile={"country": "DE", "age": 60})
    assert share_of("folk", model.recommend(user="new", profile={"age": 20})) >= 0.8
    assert "profile" in model.recommend(user="u7").basis
    model.update(merge=[{"user": "new", "into": "account"}])
    assert share_of("soul", model.recommend(user="account")) >= 0.8
    data = model.fitted.data.with_events(store)
    assert data.user_attributes.labels_of(data.users.find("account")) == ["age\x1f60", "country\x1fde"]


def test_people_who_come_by_events_form_a_group(model):
    people = [f"n{number}" for number in range(30)]
    model.update(
        users=[{"user": user, "attributes": {"country": "NZ"}} for user in people],
        interactions=[each for user in people for each in plays(user, ["i117", "i118"], time=1)],
    )
    assert set(ids(model.recommend(profile={"country": "NZ"}, n=2))) == {"i117", "i118"}
    assert "profile" not in model.update(erase=people[:21]).recommend(profile={"country": "NZ"}).basis


def test_erasure_takes_a_users_attributes_out_of_the_file_and_the_store(model, tmp_path):
    model.save(path := tmp_path / "model")
    assert b"tuvalu" in path.read_bytes() and b"example.com" not in path.read_bytes()
    model = ws.load(path, store=tmp_path / "events.db").update(
        users=[{"user": "u9", "attributes": {"town": "Funafuti"}}]
    )
    model.update(erase=["u0", "u1", "u2", "u9"]).save(path)
    assert not any(word in file.read_bytes() for file in tmp_path.iterdir() for word in (b"tuvalu", b"funafuti"))
    assert ws.load(path).recommend(user="u9").basis == ["popularity"]
    assert "country\x1ftuvalu" not in set(model.fitted.data.with_events(tmp_path / "events.db").user_attributes.labels)


def test_interests_are_evidence_and_no_filter(fitted):
    answer = fitted.recommend(interests={"genre": ["Metal", "polka"]}, explain=True, n=40)
    assert answer.basis == ["interests"] and answer.unknown["interests"] == ["genre=polka"]
    assert [entry.reason.interests for entry in answer.items[:10]] == [["genre=Metal"]] * 10
    assert len(answer.items) == 40 and share_of("metal", answer) <= 0.75
    assert ids(fitted.recommend(interests=["metal"], n=40)) == ids(answer)
    assert all("Live" in entry.title for entry in fitted.recommend(interests=["live night"], n=5).items)


def test_all_the_evidence_combines(fitted):
    query = {"history": ["i0", "i4"], "profile": {"country": "DE"}, "interests": {"genre": "folk"}}
    answer = fitted.recommend(**query, n=35)
    assert answer.basis == ["history", "profile", "interests"]
    assert share_of("folk", answer) > share_of("folk", fitted.recommend(history=query["history"], n=35)) + 0.15
    assert share_of("jazz", answer) > 0
    assert ids(answer)[0] not in ids(fitted.recommend(**query, dislikes=ids(answer)[:1]))


def test_the_interests_on_offer_are_those_that_tell_people_apart(model, command, tmp_path):
    assert sorted(model.starter_interests(4)["genre"]) == sorted(GENRES)
    assert {"live", "night"} <= set(model.starter_interests(attribute="words")["words"])
    model.save(path := tmp_path / "model")
    assert json.loads(command("interests", path, "--format", "json").stdout) == model.starter_interests()
    printed = command("recommend", path, "--profile", "country=PT", "--interest", "soul", "--format", "jsonl").stdout
    assert json.loads(printed) == model.recommend(profile={"country": "PT"}, interests=["soul"]).to_dict()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"profile": ["PT"]}, "profile gives each attribute a value"),
        ({"profile": {"home": {"town": "Faro"}}}, "not 'home'"),
        ({"interests": "jazz"}, "interests gives attributes their values"),
        ({"interests": list(map(str, range(101)))}, "over 100 values"),
    ],
)
def test_a_wrong_form_is_refused_with_the_right_one(fitted, query, cause):
    with pytest.raises(ws.WarmstartError, match=cause):
        fitted.recommend(**query)


def test_another_model_ignores_them_and_its_basis_says_so(tables):
    model = ws.fit(ws.Dataset.load(**tables), "itemknn")
    assert model.recommend(profile={"country": "PT"}, interests=["jazz"]) == model.recommend()


def test_an_interest_fits_only_what_has_all_of_it(model):
    asked = {"title": ["live polka", "live at polka"], "nonsense": "jazz", "mood": "calm"}
    model.update(items=[{"item": "i1", "attributes": {"mood": "calm"}}]).recommend()
    answer = model.update(items=[{"item": "i1", "attributes": {"mood": None}}]).recommend(interests=asked, explain=True)
    assert answer.unknown["interests"] == ["title=live polka", "nonsense=jazz", "mood=calm"]
    assert not any(entry.reason.interests for entry in answer.items)


def test_the_model_keeps_no_users_number_and_forgets_an_erased_users_attribute(model, tables):
    quantiles = model.fitted.model.state.settings.profiles.quantiles
    assert list(quantiles.names) == ["age"] and not np.isin(quantiles.knots, tables["users"].age).any()
    assert (
        "profile"
        not in model.update(users=[{"user": "u9", "attributes": {"diet": "x"}}])
        .recommend(profile={"diet": "y"})
        .unknown
    )
    assert model.update(erase=["u9"]).recommend(profile={"diet": "y"}).unknown["profile"] == ["diet"]
