"""Items that have few users or none, on a synthetic shop whose people each keep to a topic, a price and a town."""

import shutil
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import dataset, ids, plays
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws
from warmstart.data.attributes import Attributes, label
from warmstart.models.ranker.content import audience_map, encoder
from warmstart.models.ranker.content.quantiles import Quantiles
from warmstart.models.ranker.content.terms import MAX_TERMS, tf_idf

pytestmark = pytest.mark.filterwarnings("ignore:under 100 users")
ITEMS, NEW, USERS = 560, 80, 400
TOPICS = ["espresso grinder kettle", "登山靴 テント", "скрипка смычок ноты", "किताब कहानी कविता"]
TOWNS = [(38.72, -9.14), (-16.8, 179.99)]
ENCODER = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def shop():
    rng, numbers = np.random.default_rng(0), np.arange(ITEMS)
    topics, is_dear, towns = numbers % 4, numbers // 4 % 2, numbers // 8 % 2
    places = np.array(TOWNS)[towns] + rng.normal(0, 0.02, (ITEMS, 2))
    items = pd.DataFrame(
        {
            "item": [f"i{number}" for number in rng.permutation(ITEMS)],
            "description": [
                f"{rng.choice(TOPICS[topic].split())}; one of the many things that we sell, as lot {number} of them"
                for number, topic in enumerate(topics)
            ],
            "price": [f"€{price:.2f}" for price in rng.uniform(5, 20, ITEMS) * 10**is_dear],
            "lat": places[:, 0],
            "lng": (places[:, 1] + 180) % 360 - 180,
        }
    )
    rows = []
    for user in range(USERS):
        odds = 12.0 ** (1 * (topics == user % 4) + (is_dear == user // 4 % 2) + (towns == user // 8 % 2))
        rows += [(f"u{user}", item) for item in rng.choice(items.item, 14, replace=False, p=odds / odds.sum())]
    return pd.DataFrame(rows, columns=["user", "item"]), items


@pytest.fixture(scope="module")
def model(shop):
    rows, items = shop
    data = ws.Dataset.load(rows[~rows.item.isin(items.item[:NEW])], items=items[NEW:])
    return ws.fit(data, quality="fast", episodes=3000, without="trees").update(items=events_of(items[:NEW]))


def events_of(items):
    return [{"item": row.pop("item"), "attributes": row} for row in items.to_dict("records")]


def kinds_of(answer, items):
    return pd.Index(items.item).get_indexer(ids(answer)) % 16


def test_words_in_any_script_prices_and_places_all_count_for_an_item_that_nobody_has(model, shop):
    new = shop[1].item[:NEW].tolist()
    found = np.array([kinds_of(model.recommend(user=f"u{user}", candidates=new, n=3), shop[1]) for user in range(64)])
    wanted = np.arange(64)[:, None] % 16
    for part in (lambda kind: kind % 4, lambda kind: kind // 4 % 2, lambda kind: kind // 8):
        assert (part(found) == part(wanted)).mean() > 0.85


def test_new_items_enter_ordinary_lists_about_as_often_as_they_deserve_and_stay_as_users_arrive(model, shop):
    (rows, items), model = shop, deepcopy(model)
    new, shares = set(items.item[:NEW]), []
    hidden = rows[rows.item.isin(new)]
    for count in (0, 1, 3):
        model.update(interactions=hidden.groupby("item").head(count).to_dict("records"))
        lists = [ids(each) for each in model.recommend_many({"user": f"u{user}"} for user in range(300, 348))]
        shares.append(np.mean([item in new for each in lists for item in each]))
    assert all(0.03 < share < 0.45 for share in shares), shares


def test_a_new_item_in_a_history_says_something_and_has_similar_items(model, shop):
    items, alike, likes = shop[1], [], []
    for number in range(8):
        answer, similar = (
            model.recommend(history=[items.item[number]], explain=True),
            model.similar_items(items.item[number]),
        )
        assert answer.basis == ["history"]
        likes += [entry.reason.like == [items.item[number]] for entry in answer.items]
        assert not any("description" in str(entry.reason) for entry in answer.items)
        alike.append([kinds_of(each, items) == number for each in (answer, similar)])
    assert (np.mean(alike, axis=(0, 2)) > 0.4).all() and any(likes)


def test_a_new_items_score_does_not_depend_on_its_one_user_or_on_the_filter(model, shop):
    new = shop[1].item[:NEW].tolist()

    def score(owner, **query):
        changed = deepcopy(model).update(interactions=plays(owner, new[:1]))
        return {entry.item: entry.score for entry in changed.recommend(user="u0", n=ITEMS, **query).items}[new[0]]

    assert score("u16", candidates=new) == pytest.approx(score("u7", candidates=new), abs=0.05)
    assert score("u16", candidates=new) == score("u16", candidates=new[:1]) == score("u16")


def test_a_long_description_is_the_same_in_an_event_as_in_a_file(shop, tmp_path):
    text = "Kettles; grinders | and more, at length. " * 500
    items = pd.DataFrame({"item": ["x", "y", "z", "filed"], "about": ["kettles", "tents", "tents", text]})
    model = ws.fit(dataset({"a": "xy", "b": "yz"}, items=items))
    model.update(items=[{"item": "sent", "attributes": {"about": text}}]).save(tmp_path / "model")
    model = ws.load(tmp_path / "model")
    catalogue = model.state.snapshot().catalogue
    assert catalogue.labels(catalogue.find("sent")) == catalogue.labels(catalogue.find("filed"))
    assert ids(model.similar_items("sent"))[0] == "filed"
    with pytest.raises(ws.WarmstartError, match="has over 200,000 characters"):
        model.update(items=[{"item": "sent", "attributes": {"about": text * 10}}])


def test_the_order_in_which_items_are_described_changes_no_score(model):
    events = [{"item": f"n{at}", "title": f"kettle word{at % 3} other{at % 2}"} for at in range(6)]
    forward, backward = deepcopy(model), deepcopy(model)
    for one, other in zip(events, events[::-1], strict=True):
        forward.update(items=[one]).recommend()
        backward.update(items=[other]).recommend()
    query = {"user": "u0", "history": ["n0"], "candidates": [each["item"] for each in events]}
    assert forward.recommend(**query) == backward.recommend(**query)


@given(
    st.dictionaries(st.from_regex(r"[wcnp][a-z]{1,4}", fullmatch=True), st.floats(0.01, 50), min_size=1, max_size=300)
)
def test_a_vector_has_length_one_and_a_bounded_number_of_terms(counts):
    vector = tf_idf(counts, len)
    assert len(vector) == min(MAX_TERMS, len(counts))
    assert np.linalg.norm([weight for _, weight in vector]) == pytest.approx(1)


def test_the_ridge_regression_agrees_with_the_closed_form():
    rng = np.random.default_rng(0)
    sparse = sp.random_array((80, 12), density=0.2, format="csr", dtype=np.float32, rng=rng)
    dense, targets, weights = rng.random((80, 3), np.float32), rng.normal(size=(80, 2)), rng.uniform(0.5, 2, 80)
    whole = np.hstack([sparse.toarray(), dense])
    exact = np.linalg.solve(whole.T * weights @ whole + audience_map.PENALTY * np.eye(15), whole.T * weights @ targets)
    np.testing.assert_allclose(audience_map.ridge(sparse, dense, targets, weights), exact, atol=1e-3)


@pytest.fixture
def titled(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    titles = ["Espresso machine", "Hiking boots", "Violin strings", "Puppy collar"]
    return dataset({"a": "wx", "b": "yz"}, items=pd.DataFrame({"item": list("wxyz"), "title": titles}))


@pytest.fixture(scope="module")
def encoder_files():
    if None in (files := encoder._files_of(ENCODER)[:2]):
        pytest.skip(f"{ENCODER} cannot be downloaded")
    return files


def test_the_sentence_encoder_links_items_that_share_no_word(titled, encoder_files, tmp_path, monkeypatch):
    ws.fit(titled, text_model=ENCODER).save(tmp_path / "model")
    events = [{"item": "cup", "title": "Coffee grinder"}, {"item": "lead", "title": "Dog leash"}]
    model = ws.load(tmp_path / "model").update(items=events)
    assert [ids(model.similar_items(item))[0] for item in ("cup", "lead")] == ["w", "z"]
    assert ids(model.recommend(history=["z"], candidates=["cup", "lead"])) == ["lead", "cup"]
    assert ids(ws.fit(titled).update(items=events).similar_items("cup")) == []
    monkeypatch.setattr(encoder.SentenceEncoder, "_encode", lambda *_: pytest.fail("the cache has these"))
    assert ids(model.refit().similar_items("lead"))[0] == "z"


def test_a_model_answers_without_its_encoder_and_says_what_is_lost(titled, encoder_files, tmp_path):
    (folder := tmp_path / "encoder").mkdir()
    for file in encoder_files:
        (folder / file.name).symlink_to(file)
    ws.fit(titled, text_model=str(folder)).save(tmp_path / "model")
    shutil.rmtree(folder)
    encoder.load_encoder.cache_clear()
    model = ws.load(tmp_path / "model")
    assert len(model.recommend(user="a").items) == 2
    with pytest.warns(ws.WarmstartWarning, match="new items count only by their words"):
        assert ids(model.update(items=[{"item": "n", "title": "Violin bow"}]).similar_items("n")) == ["y"]


def test_a_folder_without_an_encoder_and_items_without_text_are_refused(titled, tmp_path):
    with pytest.raises(ws.WarmstartError, match="Name a model in ONNX form"):
        ws.fit(titled, text_model=str(tmp_path))
    with pytest.raises(ws.WarmstartError, match="needs items with titles or descriptions"):
        ws.fit(dataset({"a": "xy"}), text_model=str(tmp_path))


def test_one_plain_decimal_comma_settles_the_prices():
    prices = ["12,50", "19,99", "250,00", "999,00", "1.299", "2.499"]
    quantiles = Quantiles.of(Attributes.of([[label("price", each)] for each in prices]), 16)
    assert [quantiles.read("price", each)[0] for each in prices] == [12.5, 19.99, 250, 999, 1299, 2499]
