"""The published forms of public datasets. Every file here is invented, in the form of the real one."""

import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import contents, pairs

from warmstart import WarmstartError, WarmstartWarning, datasets
from warmstart.data.attributes import name_and_value


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def flags(*places):
    return "|".join(str(int(place in places)) for place in range(19))


LASTFM = {
    "user_artists.dat": "userID\tartistID\tweight\n1\t10\t500\n1\t11\t3\n2\t10\t40\n",
    "user_friends.dat": "userID\tfriendID\n1\t2\n2\t1\n",
    "artists.dat": 'id\tname\turl\tpictureURL\n10\t"Tall" Åke\thttp://a.test\t\n11\tThe 7" Club\thttp://b.test\t\n',
}
BOOK_REVIEWS = [
    {"work": "70", "flags": [], "unixtime": 1200000000, "stars": 4.5, "comment": "x')] = {\n\"", "user": "a=b"},
    {"work": "71", "unixtime": None, "time": None, "comment": "No stars.", "user": "cleo"},
    {"work": "71", "unixtime": 1300000000, "stars": 2.0, "user": ""},
]
LIBRARYTHING = {
    "reviews.txt": "reviews = {}\n" + "".join(f"reviews[{(r['work'], r['user'])}] = {r}\n" for r in BOOK_REVIEWS),
    "edges.txt": "a=b cleo\ncleo dov\n",
}
TRUST = {"network_trust.txt": "ann trust bob\n", "network_trustedby.txt": "ann trustedby cy\nbob trustedby ann\n"}
EPINIONS = TRUST | {
    "epinions.txt": b"#item, user, paid, time, stars, words\n"
    b'Kettle_2 ann 20.0 1000000000 4.0 it "boils \xff\r 1 2 3\n'
    b"Lamp bob\n 9.5 1100000000 1.0 dim\nLamp ann 8.0 1200000000 5.0\n"
}
YELP = {
    "yelp_academic_dataset_review.json": json_lines(
        {"user_id": "u1", "business_id": "b1", "stars": 5.0, "date": "2020-01-01 00:00:10", "text": "One\ntwo"},
        {"user_id": "u2", "business_id": "b2", "stars": 2, "date": "2020-01-02"},
    ),
    "yelp_academic_dataset_user.json": json_lines(
        {"user_id": "u1", "friends": "far1, u2, far2, u3"},
        {"user_id": "u2", "friends": "u1"},
        {"user_id": "u3", "friends": "None"},
    ),
    "yelp_academic_dataset_business.json": json_lines(
        {"business_id": "b1", "name": "Café Un", "categories": "Tea, Bars & Pubs", "city": "Reno", "state": "NV"},
        {"business_id": "b2", "name": "Two", "categories": None, "city": "", "state": "", "stars": 3.5},
    ),
}
MOVIES_DAT = '1::"Été": A Film, The (1990)::Comedy|Drama\n2::Plain (1991)::War\n'
RATINGS_DAT = "7::1::5::900000000\n7::2::3::900000001\n8::1::4::900000002\n"
MOVIELENS = {
    "ml-100k": {
        "u.data": RATINGS_DAT.replace("::", "\t"),
        "u.item": f'1|"Été": A Film, The (1990)|01-Jan-1990||http://a.test|{flags(5, 8)}\n'
        f"2|Plain (1991)||||{flags(17)}\n".encode("latin-1"),
    },
    "ml-1m": {"ratings.dat": RATINGS_DAT, "movies.dat": MOVIES_DAT.encode("latin-1"), "users.dat": "7::F\n"},
    "ml-10M100K": {"ratings.dat": RATINGS_DAT, "movies.dat": MOVIES_DAT},
    "ml-25m": {
        "ratings.csv": "userId,movieId,rating,timestamp\r\n" + RATINGS_DAT.replace("::", ","),
        "movies.csv": 'movieId,title,genres\n1,"""Été"": A Film, The (1990)",Comedy|Drama\n2,Plain (1991),War\n',
    },
}
ENROLMENTS = (
    "stu_id,time,course_index,name,type,type_id\n0,2017/6/1 9:02,5,茶的故事,历史,3\n"
    "0,2017/6/2 9:02,6,看星星,,\n1,2017/6/3 9:02,5,茶的故事,历史,3\n"
)
PTGNN = {"user_task_meta_train.csv": "0,5,1\n0,6,1\n", "support.csv": "1,5,1\n", "query.csv": "1,7,1\n"}


@pytest.fixture
def write(tmp_path):
    def into_folder(files, folder="release[1]"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            raw = content.encode() if isinstance(content, str) else content
            (tmp_path / folder / name).write_bytes(raw)
        return tmp_path / folder

    return into_folder


def by_pair(data, values):
    rows, columns = data.interactions.nonzero()
    known = zip(rows, columns, values.values.tolist(), strict=True)
    return {(data.users[row], data.items[column]): value for row, column, value in known if not np.isnan(value)}


def labels(data, item):
    return {name_and_value(label) for label in data.attributes.labels_of(data.items.find(item))}


def test_lastfm_and_its_notice(write, capsys):
    data = datasets.load("lastfm", write(LASTFM), min_rating=10)
    assert by_pair(data, data.weights) == {("1", "10"): 500, ("2", "10"): 40}
    assert pairs(data.low_rated, data.users, data.items) == {("1", "11")}
    assert contents(data)[1:] == ({("1", "2"), ("2", "1")}, {"10": '"Tall" Åke', "11": 'The 7" Club'})
    assert data.attributes is None
    assert " (--" not in data.notes[2]
    printed = capsys.readouterr()
    assert not printed.out
    assert "Cantador" in printed.err and "Terms: non-commercial" in printed.err


def test_the_real_lastfm(shared_data):
    data = datasets.load("lastfm", shared_data / "lastfm")
    assert str(data) == "1,892 users, 17,632 items, 92,834 interactions, 12,717 friendships"
    assert data.titles[data.items.find("707")] == "Metallica"


@pytest.mark.parametrize("older", [False, True])
def test_librarything(write, older):
    files = {"reviews.json": "".join(f"{review}\n" for review in BOOK_REVIEWS), "edges.txt": LIBRARYTHING["edges.txt"]}
    data = datasets.load("librarything", write(files if older else LIBRARYTHING))
    interactions, friends, _ = contents(data)
    assert interactions == {("a=b", "70"), ("cleo", "71")}
    assert friends == {("a=b", "cleo"), ("cleo", "a=b"), ("cleo", "dov"), ("dov", "cleo")}
    assert by_pair(data, data.weights) == {("a=b", "70"): 4.5}
    assert by_pair(data, data.times) == {("a=b", "70"): 1200000000}
    assert "reviews." in data.notes[0] and "rows lacking an ID skipped: 1" in data.notes[0]


@pytest.mark.parametrize("time", [0, -86400])
def test_a_review_from_1970_or_before_has_no_time(write, time):
    books = LIBRARYTHING["reviews.txt"].replace("'unixtime': None", f"'unixtime': {time}")
    data = datasets.load("librarything", write(LIBRARYTHING | {"reviews.txt": books}))
    assert by_pair(data, data.times) == {("a=b", "70"): 1200000000}
    goods = f"Lamp bob 9.5 {time} 1.0 dim\nLamp ann \n 8.0 1200000000 5.0\n"
    data = datasets.load("epinions", write(TRUST | {"epinions.txt": goods}, "other"))
    assert by_pair(data, data.weights) == {("bob", "Lamp"): 1, ("ann", "Lamp"): 5}
    assert by_pair(data, data.times) == {("ann", "Lamp"): 1200000000}


def test_a_review_is_never_run(write, tmp_path):
    line = f"{{'work': '1', 'user': 'a', 'comment': open({str(tmp_path / 'ran')!r}, 'w')}}\n"
    with pytest.raises(WarmstartError, match=r"reviews\.txt, line 5: this is not a review"):
        datasets.load("librarything", write(LIBRARYTHING | {"reviews.txt": LIBRARYTHING["reviews.txt"] + line}))
    assert not (tmp_path / "ran").exists()


def test_a_rare_odd_line_is_skipped_aloud_unless_it_ends_the_file(write):
    good = "a=b cleo\n" * 1000
    with pytest.warns(WarmstartWarning, match=r"edges\.txt, line 2: .* skipped: 1"):
        data = datasets.load("librarything", write(LIBRARYTHING | {"edges.txt": f"cleo dov\nx y z\n{good}"}))
    assert data.friendships == 2
    assert "odd lines of edges.txt skipped: 1, from line 2" in data.notes[1]
    with pytest.raises(WarmstartError, match=r"line 1001: .* cut short"):
        datasets.load("librarything", write(LIBRARYTHING | {"edges.txt": f"{good}cle"}))


@pytest.mark.parametrize("older", [False, True])
def test_epinions_trust_keeps_its_direction(write, older):
    rows = [("Kettle_2", "ann", 1000000000, 4.0), ("Lamp", "bob", 1100000000, 1.0), ("Lamp", "ann", 1200000000, 5.0)]
    literals = "".join(f"{dict(zip(('item', 'user', 'time', 'stars'), row, strict=True))}\n" for row in rows)
    data = datasets.load("epinions", write(TRUST | {"epinions.json": literals} if older else EPINIONS))
    assert data.directed
    assert contents(data)[1] == {("ann", "bob"), ("cy", "ann")}
    assert by_pair(data, data.weights) == {(user, item): stars for item, user, _, stars in rows}
    assert by_pair(data, data.times) == {(user, item): time for item, user, time, _ in rows}


def test_yelp(write):
    data = datasets.load("yelp", write(YELP))
    _, friends, titles = contents(data)
    assert list(data.users) == ["u1", "u2"]
    assert friends == {("u1", "u2"), ("u2", "u1")}
    assert "without a review dropped: 3" in data.notes[1]
    assert by_pair(data, data.weights) == {("u1", "b1"): 5, ("u2", "b2"): 2}
    assert by_pair(data, data.times) == {("u1", "b1"): 1577836810, ("u2", "b2"): 1577923200}
    assert titles == {"b1": "Café Un", "b2": "Two"}
    assert labels(data, "b1") == {
        ("categories", "tea"),
        ("categories", "bars & pubs"),
        ("city", "reno"),
        ("state", "nv"),
    }
    assert labels(data, "b2") == set()


def test_yelp_as_documented_has_arrays(write):
    business = {"business_id": "b1", "name": "One", "categories": ["Maps, Globes", "Tea"], "city": "", "state": ""}
    files = {
        "review.json": YELP["yelp_academic_dataset_review.json"],
        "user.json": json_lines({"user_id": "u1", "friends": ["far", "u2"]}, {"user_id": "u2", "friends": []}),
        "business.json": json_lines(business),
    }
    data = datasets.load("yelp", write(files), min_rating=3)
    assert (contents(data)[0], data.friendships) == ({("u1", "b1")}, 1)
    assert labels(data, "b1") == {("categories", "maps, globes"), ("categories", "tea")}


@pytest.mark.parametrize("release", MOVIELENS)
def test_movielens(write, release):
    data = datasets.load("movielens", write(MOVIELENS[release], release).parent, min_rating=4)
    assert by_pair(data, data.weights) == {("7", "1"): 5, ("8", "1"): 4}
    assert by_pair(data, data.times) == {("7", "1"): 900000000, ("8", "1"): 900000002}
    assert contents(data)[2] == {"1": '"Été": A Film, The (1990)', "2": "Plain (1991)"}
    assert labels(data, "1") == {("genres", "comedy"), ("genres", "drama")}
    assert labels(data, "2") == {("genres", "war")}


def test_moocs(write):
    data = datasets.load("moocs", write({"data.csv": ENROLMENTS.encode("gb18030")}))
    assert by_pair(data, data.times) == {("0", "5"): 1496307720, ("0", "6"): 1496394120, ("1", "5"): 1496480520}
    assert contents(data)[2] == {"5": "茶的故事", "6": "看星星"}
    assert labels(data, "5") == {("type", "历史")}


def test_moocs_in_the_repository_of_ptgnn(write, tmp_path):
    write(PTGNN, "mooc/Mooc_downstream/mooc")
    write({"support.csv": "9,9,1\n", "query.csv": "9,8,1\n"}, "movielens/movielens-downstream/movielens")
    assert contents(datasets.load("moocs", tmp_path))[0] == {("0", "5"), ("0", "6"), ("1", "5"), ("1", "7")}
    with pytest.raises(WarmstartError, match="have no ratings"):
        datasets.load("moocs", tmp_path, min_rating=1)


REVIEWS, USERS, _ = YELP
BROKEN = [
    ("lastfm", {"user_artists.dat": LASTFM["user_artists.dat"]}, "but no user_friends.dat"),
    ("lastfm", LASTFM | {"user_artists.dat": "userID\tartistID\n1\t10\n"}, "no column named 'weight'"),
    ("librarything", LIBRARYTHING | {"edges.txt": ""}, "edges.txt has no rows"),
    ("librarything", LIBRARYTHING | {"edges.txt": b"a b\n\xe9 c\n"}, "edges.txt, line 2: this is not utf-8"),
    ("librarything", LIBRARYTHING | {"reviews.txt": "{'work': '1', 'user': 'a', 'stars': 'x'}"}, "txt, line 1: "),
    ("epinions", EPINIONS | {"network_trust.txt": "ann trustedby bob\n"}, "line 1: this is not of the form"),
    ("epinions", EPINIONS | {"epinions.txt": "user item paid time stars\na b 1 2 3\n"}, "line 1: this is not a review"),
    ("yelp", YELP | {REVIEWS: YELP[REVIEWS] + '\n{"user_id": "u'}, "review.json, line 4: this is not a JSON object"),
    ("yelp", YELP | {REVIEWS: YELP[REVIEWS].replace("2020-01-02", "soon")}, "review.json, line 2: "),
    ("yelp", YELP | {USERS: '{"user_id": "u1"}\n'}, "user.json, line 1: this is not a JSON object with a user_id and"),
    ("yelp", YELP | {USERS: '{"user_id": "u1", "friends": "far"}\n'}, "names no friend who wrote"),
    ("movielens", MOVIELENS["ml-10M100K"] | {"ratings.dat": RATINGS_DAT + "9::1"}, "ratings.dat, line 4: "),
    ("movielens", MOVIELENS["ml-10M100K"] | {"movies.dat": b"1::\xe9::War\n"}, "movies.dat, line 1: this is not utf-8"),
    ("movielens", MOVIELENS["ml-1m"] | {"movies.dat": "A::1::War\n"}, "line 1: this is not of the form 'ID::"),
    ("movielens", MOVIELENS["ml-100k"] | {"u.item": f"0|1|A|||x|{flags()}\n"}, "u.item, line 1: this is not a movie"),
    ("moocs", PTGNN | {"query.csv": "1,7,1\n1,8,0\n"}, "query.csv, line 2: this is not of the form"),
]


@pytest.mark.parametrize(("name", "files", "cause"), BROKEN, ids=[cause for _, _, cause in BROKEN])
def test_a_broken_release_is_refused_with_a_remedy_that_applies(write, capsys, name, files, cause):
    with pytest.raises(WarmstartError) as refusal:
        datasets.load(name, write(files))
    message = str(refusal.value)
    assert cause in message
    assert "archive" in message and " --" not in message
    assert not capsys.readouterr().err


def test_the_wrong_name_or_folder(write, tmp_path):
    archive = write({"ml-1m.zip": "PK"}) / "ml-1m.zip"
    for name, folder, cause in [
        ("movielense", tmp_path, "Did you mean 'movielens'"),
        ("movielens", tmp_path / "absent", "does not exist"),
        ("movielens", archive, "is not a folder.*grouplens.org.*unpack it"),
        ("movielens", tmp_path, "there is no ratings.dat or u.data or ratings.csv"),
    ]:
        with pytest.raises(WarmstartError, match=cause):
            datasets.load(name, folder)
    for release in ("ml-100k", "ml-25m"):
        write(MOVIELENS[release], release)
    with pytest.raises(WarmstartError, match=r"more than one release.*ml-100k.*ml-25m"):
        datasets.load("movielens", tmp_path)


def test_only_load_is_exported_and_torch_is_not_imported():
    assert datasets.__all__ == ["load"]
    subprocess.run(
        [sys.executable, "-c", "import sys, warmstart.datasets; sys.exit('torch' in sys.modules)"], check=True
    )
