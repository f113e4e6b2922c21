"""Names are found from their plain spelling."""

import pandas as pd
import pytest

import warmstart as ws
from warmstart.serving import search

SPELLINGS = {
    "Røyksopp": ["royksopp", "RØYK"],
    "Czesław Niemen": ["czeslaw"],
    "Đorđe Balašević": ["dorde balasevic"],
    "Ænima": ["aenima"],
    "Cœur de pirate": ["coeur"],
    "Þursaflokkurinn": ["thursa"],
    "Barış Manço": ["baris manco", "BARIŞ"],  # noqa: RUF001
    "Großstadt": ["grossstadt"],
    "Guns N\u2019 Roses": ["guns n' roses", "guns n roses", "gunsnroses"],
    "Hawai\u02bbi": ["hawaii", "hawai'i"],
    "Jay\u2010Z": ["jay-z", "jay z", "jayz"],
    "AC/DC": ["acdc", "ac dc", "ac-dc", "AC/DC"],
    "R.E.M.": ["r e m"],
    "!!!": ["!!!", "!"],
    "†††": ["†"],
    "🎸": ["🎸"],
    "東京事変": ["東京"],
    "Ёлка": ["елка"],
}


def searching(names):
    """Each name is a user and a title, and an earlier title has more users."""
    pairs = [(user, str(item)) for item in range(len(names)) for user in names[item:]]
    items = pd.DataFrame({"item": map(str, range(len(names))), "title": names})
    model = ws.fit(ws.Dataset.load(pd.DataFrame(pairs, columns=["user", "item"]), items=items), "popularity")
    return search.NameSearch(model)


def titles(names, text):
    return [entry.title for entry in names.items(text, 10).items]


def test_a_plain_spelling_finds_its_title_or_user_and_no_other():
    names = searching([*SPELLINGS, "冬景", "Ring One"])
    for name, texts in SPELLINGS.items():
        for text in texts:
            assert titles(names, text) == names.users(text, 10)[0] == [name], text
    assert titles(names, "???") == titles(names, "gone") == []


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("acdc", ["ACDC", "AC/DC", "Acdcology", "Live: AC/DC", "Macdcx"]),
        ("ac/dc", ["AC/DC", "ACDC", "Live: AC/DC", "Acdcology"]),
    ],
)
def test_whole_names_come_first_then_starts_of_words_and_each_as_typed_before_its_other_spellings(text, order):
    assert titles(searching(order[::-1]), text) == order


def test_punctuation_that_is_typed_is_not_crowded_out(monkeypatch):
    monkeypatch.setattr(search, "MOST_MATCHES", 2)
    assert titles(searching(["Cats", "Cars", "Cows", "C++ Primer"]), "c++")[0] == "C++ Primer"
