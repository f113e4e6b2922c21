"""The console at `/`, in a real browser."""

import json
import re
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pandas as pd
import pytest
from helpers import contents, open_store, plays
from playwright.sync_api import expect, sync_playwright
from service import Service, eventually

import warmstart as ws
from warmstart.events import now
from warmstart.persistence.store.refits import FAILED, WORSE, RefitLog
from warmstart.persistence.store.tracking import CLICKED, AnswerRecord, Outcome, record_answers, record_outcomes

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
# Long only so that a busy machine fails nothing.
expect.set_options(timeout=30_000)

KEY = "a key/for+tests"
MARKUP_USER = "<img src=x onerror=window.ran=1>"
MARKUP_TITLE = '<b>Bold</b> &amp; "<img src=x onerror=window.ran=1>'
LONG_TITLE, RTL_TITLE = "Unbroken" + "w" * 300, "להקת הים (1999)"
ODD_USERS = [MARKUP_USER, "a/b", "é 1", "0042", "__proto__", "long" + "w" * 200]
ODD_ITEMS = {"markup": MARKUP_TITLE, "long": LONG_TITLE, "rtl": RTL_TITLE, "__proto__": None, "x/y?&#": None}
FULL_QUERY = {
    "user": "ada1",
    "dislikes": ["band001"],
    "interests": {"kind": ["jazz"], "": ["late night"]},
    "profile": {"country": ["PT"]},
    "where": {"kind": ["jazz", "polka"], "price": {"min": "2", "max": "15", "not": ["7"]}},
    "boost": [{"where": {"price": {"max": "5"}}, "by": 3}],
    "at_most": {"price": 1},
    "explore": 0.3,
    "diversity": 0.3,
    "repeats": True,
}


@contextmanager
def chromium():
    flags = "gpu quic background-networking component-update sync"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--no-first-run", *(f"--disable-{flag}" for flag in flags.split())]
        )


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def model(community):
    """The odd users have the odd items and nothing else, so each of those leads to the others."""
    interactions, _, titles = contents(community)
    interactions |= {(user, item) for user in ODD_USERS for item in ODD_ITEMS}
    items = pd.DataFrame((titles | ODD_ITEMS).items(), columns=["item", "title"])
    items["kind"] = [
        "<i>odd</i>" if item in ODD_ITEMS else ("jazz", "soul", "folk")[at % 3] for at, item in enumerate(items["item"])
    ]
    items["price"] = items.index % 20
    return ws.fit(ws.Dataset.load(pd.DataFrame(sorted(interactions), columns=["user", "item"]), items=items), "itemknn")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("page") / "open.model"


@pytest.fixture(scope="module")
def service(model, path):
    """It answers both under its path prefix and without it."""
    model.set_privacy(name_friends=True).save(path)
    with Service(path, "--root-path", "/recs", "--refit", "off", "--holdout", "0.5") as running:
        yield running


@pytest.fixture(scope="module")
def locked(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "locked.model"
    model.set_privacy(name_friends=False).save(path)
    with Service(path, "--no-user-search", key=KEY) as running:
        yield running


class Visit:
    """A tab that notes its requests and its errors."""

    def __init__(self, page):
        self.page, self.requests, self.errors, self.crashes = page, [], [], []
        page.on("request", lambda request: self.requests.append(request))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.crashes.append(error))
        self.friends = page.get_by_role("combobox", name="Friends")
        self.liked = page.get_by_role("combobox", name="Liked items")
        self.user = page.get_by_role("combobox", name="Known user")
        self.interests = page.get_by_role("combobox", name="Interests")
        self.options = page.get_by_role("listbox").get_by_role("option")
        self.personal = page.get_by_role("region", name="Recommended")
        self.popular = page.get_by_role("region", name="Popular")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def chip(self, name):
        return self.page.get_by_role("button", name=f"Remove {name}")

    def pick(self, box, text):
        box.fill(text)
        box.press("Enter")
        expect(box).to_be_empty()

    def region(self, name):
        return self.page.get_by_role("region", name=name)

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def add(self, key, test=None, **fields):
        form = self.page.locator(f"#edit-{key}")
        if test:
            form.get_by_label("Test").select_option(test)
        for name, value in fields.items():
            (field := form.locator(f"[name={name}]")).fill(value)
        field.press("Enter")

    def sent(self):
        return [request.post_data_json for request in self.requests if request.method == "POST"][-1]

    def expect_list(self, service, **query):
        answer = service.http.post("/recommend?preview=true", json=query | {"explain": True}).raise_for_status().json()
        assert answer["items"] and answer["basis"] != ["popularity"]
        expect(self.page.locator(".output:visible")).to_have_attribute("aria-busy", "false")
        expect(self.personal.locator(".title")).to_have_text(names(answer))
        return answer

    def round_trip(self):
        """Lets the page deal with every answer that it has been given."""
        self.page.evaluate("fetch('health').then(answer => answer.json())")


@pytest.fixture
def visit(browser):
    visits = []

    def open_page(url, **options):
        visits.append(Visit(browser.new_page(**options)))
        visits[-1].page.goto(url)
        return visits[-1]

    yield open_page
    for each in visits:
        each.page.close()
    assert not [crash for each in visits for crash in each.crashes]


@pytest.fixture
def console(service, visit):
    """Opens the console under the path prefix. No request may leave the prefix, and every query must be a preview."""
    tabs, root = [], f"{service.url}/recs/"

    def open_console(fragment="", **options):
        tabs.append(visit(root + fragment, **options))
        return tabs[-1]

    yield open_console
    requests = [request for tab in tabs for request in tab.requests]
    assert all(request.url.startswith(root) for request in requests)
    assert {request.url for request in requests if request.method != "GET"} <= {f"{root}recommend?preview=true"}


def link(**query):
    return f"#query/{quote(json.dumps(query), safe='')}"


def names(answer):
    return [entry["title"] or entry["item"] for entry in answer["items"]]


def test_the_keyboard_alone_gets_the_list_of_the_api_with_its_reasons(service, console):
    tab, popular = console(), service.get("/items")
    assert tab.page.get_by_role("link", name="API docs").evaluate("link => link.href") == f"{service.url}/recs/docs"
    expect(tab.popular.locator(".title")).to_have_text(names(popular))

    users = service.get("/users", q="ada", n=8)["users"]
    tab.press(*["Tab"] * 7, "a", "d", "a")
    expect(tab.options).to_have_text([*users, "adaas typed"])
    expect(tab.friends).to_have_attribute("aria-expanded", "true")
    tab.press("ArrowDown", "ArrowDown", "ArrowUp")
    selected = tab.page.get_by_role("listbox").get_by_role("option", selected=True)
    expect(selected).to_have_text(users[1])
    expect(tab.friends).to_have_attribute("aria-activedescendant", selected.get_attribute("id"))
    tab.press("Enter")
    tab.expect_list(service, friends=[users[1]])

    starters = service.get("/starters", n=8, preview=True)
    tab.press("Tab", "Tab", "ArrowDown")
    expect(tab.options).to_have_text(names(starters))
    tab.press("Escape")
    expect(tab.liked).to_have_attribute("aria-expanded", "false")
    tab.press("ArrowDown")
    expect(tab.options).to_have_count(8)
    tab.press("ArrowUp", "Enter")
    pick = starters["items"][-1]
    answer = tab.expect_list(service, friends=[users[1]], history=[pick["item"]])

    reasons = [entry["reason"] for entry in answer["items"]]
    shown = tab.personal.get_by_role("listitem").all_text_contents()
    for expected, words in (
        ([bool(reason["friends"]) for reason in reasons], f"1 friend: {users[1]}"),
        ([bool(reason["history"]) for reason in reasons], f"Goes with {pick['title']}"),
        ([name not in names(popular) for name in names(answer)], "not in top 10"),
    ):
        assert any(expected)
        assert [words in row for row in shown] == expected
    expect(tab.page.get_by_role("status")).to_contain_text(f"First: {names(answer)[0]}")

    tab.personal.get_by_role("link").first.focus()
    tab.press("Tab", "Enter")
    history = [pick["item"], answer["items"][0]["item"]]
    tab.expect_list(service, friends=[users[1]], history=history)
    expect(tab.personal.get_by_role("button").first).to_be_focused()

    tab.liked.focus()
    tab.press("Tab", "Tab", "Enter")
    expect(tab.chip(pick["title"])).to_be_focused()
    tab.press("Space")
    expect(tab.liked).to_be_focused()
    tab.press("Shift+Tab", "Enter")
    expect(tab.friends).to_be_focused()
    expect(tab.personal).to_contain_text("Pick a user, a friend")
    assert not tab.errors


@pytest.mark.slow
def test_the_forms_make_a_query_that_survives_a_reload(console):
    tab = console()
    tab.pick(tab.user, "ada1")
    tab.pick(tab.page.get_by_role("combobox", name="Dislikes"), "band001")
    tab.pick(tab.interests, "jazz")
    tab.pick(tab.interests, "late night")
    for name in ("Profile", "Rules"):
        tab.page.get_by_text(name, exact=True).click()
    tab.add("profile", attribute="country", value="PT")
    tab.add("where", attribute="kind", value="jazz")
    tab.add("where", attribute="kind", value="polka")
    for test, value in (("min", "2"), ("max", "15"), ("not", "7")):
        tab.add("where", test, attribute="price", value=value)
    tab.add("boost", "max", attribute="price", value="5", by="3")
    tab.add("at_most", attribute="price", count="1")
    for name in ("Explore", "Diversity"):
        tab.page.get_by_label(name).fill("0.3")
    tab.page.get_by_label("Repeats").check()
    eventually(lambda: tab.page.title() and tab.sent() == FULL_QUERY | {"explain": True})
    tab.page.reload()
    expect(tab.page.get_by_label("Explore")).to_have_value("0.3")
    tab.chip("price is at least 2 and is at most 15 and is not 7").click()
    rest = FULL_QUERY | {"where": {"kind": ["jazz", "polka"]}}
    assert json.loads(tab.page.locator("textarea").input_value()) == rest


def test_a_pasted_link_is_answered_and_back_undoes_a_refused_rule(service, console):
    tab = console(link(**FULL_QUERY))
    expect(tab.personal).to_contain_text("Unknown in where: kind=polka")
    expect(tab.personal).to_contain_text("Unknown in profile: country")
    expect(tab.chip(service.get("/item", id="band001")["title"])).to_be_visible()
    expect(tab.personal.get_by_text("explored", exact=True)).to_have_count(3)
    assert tab.sent() == FULL_QUERY | {"explain": True} and not tab.errors

    tab.add("where", attribute="knd", value="jazz")
    refusal = service.http.post("/recommend", json={"where": {"knd": "jazz"}}).json()["detail"]
    expect(tab.personal.get_by_role("alert")).to_contain_text(refusal)
    tab.page.go_back()
    expect(tab.personal.get_by_role("alert")).to_have_count(0)
    expect(tab.chip("knd")).to_have_count(0)


def test_every_part_of_a_reason_is_shown_and_a_broken_link_can_be_mended(service, console):
    tab = console("#query/%7B%22friends%E0")
    expect(tab.personal).to_contain_text("not a JSON object")
    tab.page.goto(tab.page.url.partition("#")[0] + link(friends={"a": 1}, boost=[None, 3], where=7, interests=5))
    expect(tab.personal).to_contain_text("The service says: friends")

    reason = {"friend_count": 3, "friends": None, "history": ["rtl"], "attributes": ["a=b"], "like": ["markup"]}
    reason |= {"interests": ["jazz"], "profile": ["age=30"], "circle_count": 4}
    entry = {"item": "x", "title": None, "reason": reason | dict.fromkeys(("trending", "popular", "new"), True)}
    answer = {"items": [entry], "basis": ["profile", "interests"], "unknown": {}}
    tab.page.route("**/recommend?*", lambda route: route.fulfill(json=answer))
    tab.page.get_by_text("JSON", exact=True).click()
    tab.page.get_by_label("The body of").fill('{"friends": ["ada1"], "exclude": ["y"]}')
    tab.page.get_by_role("button", name="Run").click()
    words = ["3 friends", "4 in your friends\u2019 circle", f"Goes with {RTL_TITLE}", f"Like {MARKUP_TITLE}"]
    words += ["Shares a=b", "Fits jazz", "Popular among people with age=30", "Trending", "Popular", "New"]
    expect(tab.personal.locator(".why > span")).to_have_text(words)
    expect(tab.personal).to_contain_text("From the profile and the interests. Not from the friends.")
    assert tab.sent()["exclude"] == ["y"]


def test_a_user_and_an_item_are_looked_up(service, console):
    tab = console("#user")
    tab.pick(tab.page.get_by_role("combobox", name="Find a user"), MARKUP_USER)
    history = service.get("/user", id=MARKUP_USER)["history"]
    expect(tab.region("History").locator(".title")).to_have_text(names({"items": history}))
    tab.follow(MARKUP_TITLE)
    expect(tab.region(MARKUP_TITLE)).to_contain_text("<i>odd</i>")
    expect(tab.page.get_by_role("heading", name="Look up an item")).to_be_focused()
    similar = service.get("/similar", item="markup", preview=True)
    expect(tab.region("Similar items").locator(".title")).to_have_text(names(similar))
    assert tab.page.locator("img, b, i").count() == 0
    tab.follow("x/y?&#")
    tab.follow("Try a query that likes this item")
    tab.expect_list(service, history=["x/y?&#"])

    tab.follow("User")
    tab.pick(tab.page.get_by_role("combobox", name="Find a user"), "ada1")
    tab.expect_list(service, user="ada1")
    tab.pick(tab.page.get_by_role("combobox", name="Find a user"), "nobody at all")
    expect(tab.page.locator("#user-view")).to_contain_text("no user who may be shown has the ID 'nobody at all'")


def fill_report(path):
    """In each of four hours, 150 people get the model's list and 50 the holdout's. The third hour has no answers."""
    store, answers, clicks = open_store(f"{path}.db"), [], []
    for hour in (0, 1, 3, 4):
        for person in range(200):
            name, is_held = f"{hour} {person}", person < 50
            basis = "trending" if is_held or person >= 185 - 10 * hour else "history"
            answers.append(AnswerRecord(name, now() - hour * 3600 * 10**6, name, "m1", basis, person % 10 < 3, is_held))
            clicks += [Outcome(name, CLICKED, name)] * (person % (5 if is_held else 3) == 0)
    record_answers(store, answers)
    record_outcomes(store, clicks)
    log, number = RefitLog(store), None
    for verdict, cause in ((FAILED, "<b>Out</b> of memory."), (WORSE, "NDCG@10 fell.")):
        log.claim("other", number, "m1", 0)
        log.end(number := log.latest()[0].number, verdict, {"cause": cause})
    store.close()


def test_the_report_says_what_to_do_until_it_has_data_and_then_plots_it(service, path, console):
    tab = console("#report", viewport={"width": 320, "height": 640})
    for name, remedy in (("Fallback", "POST /recommend"), ("Lift", "--holdout"), ("Refits", "--refit off")):
        expect(tab.region(name)).to_contain_text(remedy)

    fill_report(path)
    service.send(interactions=plays("visitor", ["band002", "band003"]))
    tab.page.get_by_role("button", name="Update").click()
    expect(tab.page.get_by_role("img")).to_have_count(4)
    report = service.get("/report")
    events = sum(row["events"] for row in report["timeline"])
    expect(tab.region("Events").get_by_role("img")).to_have_accessible_name(re.compile(f": {events} interactions"))
    # Of the 600 answers outside the holdout, 15 + 25 + 45 + 55 fell back.
    expect(tab.region("Fallback").get_by_role("img")).to_have_accessible_name(re.compile("23.3% of 600 answers"))
    expect(tab.region("Fallback").locator("circle")).to_have_count(4)
    lift = report["lift"][0]
    words = "Click-through, all: {:+.1%} ({:+.1%} to {:+.1%})".format(lift["lift"], lift["low"], lift["high"])
    assert words.replace(".0%", "%") in tab.region("Lift").get_by_role("img").get_attribute("aria-label")
    zero, line, dot = (tab.region("Lift").locator(each).first for each in (".zero", ".interval", "circle"))
    places = [float(mark.get_attribute(name)[:-1]) for mark, name in ((zero, "x1"), (line, "x1"), (dot, "cx"))]
    assert (places[1] - places[0]) / (places[2] - places[0]) == pytest.approx(lift["low"] / lift["lift"])
    expect(tab.region("Refits").get_by_role("listitem")).to_contain_text(["2: worseNDCG@10 fell", "failed<b>Out</b>"])
    first = report["groups"][0]
    cells = ["m1", "history", "others", "no", str(first["answers"]), f"{first['click_through']:.1%}", "0.0%"]
    expect(tab.region("Click-through").get_by_role("row").nth(1).get_by_role("cell")).to_have_text(cells)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 320

    tab.page.get_by_label("Period").select_option("1 hour")
    expect(tab.region("Fallback")).to_contain_text("of 300 answers")
    assert not tab.errors


def test_markup_stays_text(service, console):
    tab = console()

    def expect_text(where, text):
        expect(where).to_contain_text(text)
        assert tab.page.locator("img, b, i").count() == 0

    tab.friends.fill("<img")
    expect_text(tab.options.first, MARKUP_USER)
    tab.options.first.click()
    expect_text(tab.personal, MARKUP_TITLE)
    expect_text(tab.personal, f"1 friend: {MARKUP_USER}")
    tab.liked.fill("<b>")
    expect_text(tab.options.first, MARKUP_TITLE)
    tab.options.first.click()
    expect_text(tab.personal, f"Goes with {MARKUP_TITLE}")
    expect_text(tab.personal, "Shares kind=<i>odd</i>")
    expect_text(tab.chip(MARKUP_TITLE), MARKUP_TITLE)
    assert not tab.errors


@pytest.mark.slow
def test_odd_ids_and_items_without_titles_reach_the_service_unchanged(service, console):
    tab, history = console(link(friends=ODD_USERS[:3])), ["__proto__", "x/y?&#"]
    for user in [*ODD_USERS[3:], "0042"]:
        tab.pick(tab.friends, user)
    for item in history:
        tab.pick(tab.liked, item)
    tab.expect_list(service, friends=ODD_USERS, history=history)
    assert (tab.sent()["friends"], tab.sent()["history"]) == (ODD_USERS, history)
    expect(tab.personal).to_contain_text(re.compile(r"6 friends: .* and 1 more"))


@pytest.mark.slow
def test_a_narrow_phone_works_by_touch_and_nothing_overflows(service, console):
    tab = console(viewport={"width": 320, "height": 640}, has_touch=True, is_mobile=True)

    def check_layout():
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 320
        boxes = tab.page.locator("input, button, summary, a:not(.title), [role=option]").filter(visible=True)
        for box in boxes.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())"):
            assert min(box["width"], box["height"]) >= 44 and box["right"] <= 320, box

    for box, text, name in ((tab.friends, "longw", ODD_USERS[-1]), (tab.liked, "unbroken", LONG_TITLE)):
        box.tap()
        tab.page.keyboard.insert_text(text)
        expect(tab.options.first).to_contain_text(name)
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 320
        tab.options.first.tap()
    expect(tab.personal).to_contain_text(f"Goes with {LONG_TITLE}")
    check_layout()
    tab.personal.get_by_role("button", name=f"Like {RTL_TITLE}", exact=True).tap()
    tab.chip(LONG_TITLE).tap()
    tab.expect_list(service, friends=ODD_USERS[-1:], history=["rtl"])
    tab.liked.tap()
    expect(tab.options).to_have_count(8)
    check_layout()


@pytest.mark.slow
def test_a_late_answer_does_not_replace_a_newer_one(service, console):
    tab = console()

    @contextmanager
    def delayed(url, action):
        held = []
        tab.page.route(url, lambda route: route.fallback() if held else held.append(route))
        action()
        eventually(lambda: tab.page.title() and held)
        yield
        with tab.page.expect_request_finished(lambda request: request == held[0].request):
            held[0].continue_()
        tab.round_trip()

    with delayed("**/recommend?*", lambda: tab.pick(tab.friends, "ada1")):
        tab.pick(tab.friends, "ben1")
        newer = tab.expect_list(service, friends=["ada1", "ben1"])
    assert tab.personal.locator(".title").all_text_contents() == names(newer)
    assert names(newer) != names(service.http.post("/recommend?preview=true", json={"friends": ["ada1"]}).json())

    with delayed("**/users?*", lambda: tab.friends.fill("cleo")):
        tab.friends.fill("0042")
        expect(tab.options).to_have_text(["0042"])
    assert tab.options.all_text_contents() == ["0042"]


def test_failures_and_a_degraded_answer_are_shown_and_the_page_recovers_by_itself(service, console):
    tab = console()
    alert, retry = tab.page.get_by_role("alert"), tab.page.get_by_text("Try again", exact=True)
    tab.pick(tab.friends, "ada1")
    answer = tab.expect_list(service, friends=["ada1"])

    tab.page.context.set_offline(True)
    tab.popular.get_by_role("button").first.click()
    expect(alert).to_contain_text("cannot be reached")
    expect(tab.personal.get_by_role("listitem")).to_have_count(0)
    tab.liked.fill("band007")
    expect(tab.page.locator("#pick-history .popup")).to_contain_text("cannot be reached")
    tab.page.context.set_offline(False)
    tab.expect_list(service, friends=["ada1"], history=[service.get("/items")["items"][0]["item"]])
    expect(tab.options).to_have_count(1)
    expect(alert).to_be_hidden()

    tab.page.route("**/recommend?*", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    tab.page.go_back()
    expect(alert).to_contain_text("HTTP 502")

    degraded = tab.page.locator("#degraded")
    expect(degraded).to_be_hidden()
    tab.page.route("**/recommend?*", lambda route: route.fulfill(json=answer | {"degraded": True}))
    retry.dispatch_event("click")
    expect(degraded).to_be_visible()
    expect(alert).to_be_hidden()


@pytest.mark.slow
def test_a_key_is_asked_for_and_not_kept(locked, visit):
    tab = visit(locked.url)
    box = tab.page.get_by_label("API key")
    expect(box).to_be_focused()
    box.fill("wrong")
    tab.press("Enter")
    expect(tab.page.get_by_text("That key was refused")).to_be_visible()
    box.fill(KEY)
    tab.press("Enter")
    expect(tab.popular.locator(".title")).to_have_text(names(locked.get("/items")))
    expect(tab.page.get_by_role("heading", name="Try a query")).to_be_focused()

    assert tab.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    assert tab.page.evaluate("[localStorage.length, sessionStorage.length, document.cookie]") == [0, 0, ""]
    assert tab.page.url == f"{locked.url}/"
    tab.page.reload()
    expect(box).to_be_focused()
    expect(box).to_be_empty()


@pytest.mark.slow
def test_without_user_search_an_id_is_typed_and_an_unknown_one_is_marked(locked, visit):
    tab = visit(locked.url)
    tab.page.get_by_label("API key").fill(KEY)
    tab.press("Enter")
    tab.friends.click()
    expect(tab.page.locator("#pick-friends .popup")).to_contain_text("User search is off")
    tab.pick(tab.friends, "ada")
    expect(tab.chip("ada")).to_contain_text("unknown")
    expect(tab.personal).to_contain_text("falls back on popularity")

    tab.pick(tab.friends, "0042")
    tab.expect_list(locked, friends=["0042"])
    expect(tab.chip("0042")).not_to_contain_text("unknown")
    # This model neither names a friend nor counts a single one.
    expect(tab.personal.locator(".why").first).not_to_contain_text("friend")

    tab.follow("User")
    tab.pick(tab.page.get_by_role("combobox", name="Find a user"), "ada1")
    tab.expect_list(locked, user="ada1")
    expect(tab.region("ada1")).to_contain_text("--no-user-search")


@pytest.mark.slow
def test_an_empty_model_says_what_to_do_and_the_page_outlives_a_restart(visit, tmp_path):
    ws.fit(ws.Dataset.empty(), episodes=200, without="trees").save(path := tmp_path / "site.model")
    with Service(path, "--refit", "off") as first:
        tab = visit(f"{first.url}/#report")
        expect(tab.region("Events")).to_contain_text("POST /events")
        tab.follow("Query")
        expect(tab.popular).to_contain_text("There are no items yet")
        for box, words in ((tab.user, "no users"), (tab.liked, "no items"), (tab.interests, "Type any word")):
            box.focus()
            tab.press("ArrowDown")
            expect(tab.page.locator(".popup:visible")).to_contain_text(words)
        tab.pick(tab.interests, "jazz")
        expect(tab.personal).to_contain_text("No item is left")
        assert not tab.errors
        genres = enumerate(["jazz", "folk", "soul"] * 4)
        first.send(items=[{"item": f"i{at}", "attributes": {"genre": genre}} for at, genre in genres])
    expect(tab.page.get_by_role("alert")).to_contain_text("cannot be reached")
    with Service(path, "--refit", "off", "--port", first.url.rpartition(":")[2]) as second:
        assert tab.expect_list(second, interests=["jazz"])["basis"] == ["interests"]
        expect(tab.personal.get_by_role("listitem").first).to_contain_text("Fits jazz")
        expect(tab.page.get_by_role("alert")).to_be_hidden()
        tab.pick(tab.interests, "folk")
        answer = tab.expect_list(second, interests={"": ["jazz"], "genre": ["folk"]})
        assert not answer["unknown"].get("interests")


@pytest.mark.slow
def test_the_api_docs_render_with_nothing_from_outside(service, visit):
    tab = visit(f"{service.url}/recs/docs")
    expect(tab.page.locator(".opblock-summary-path[data-path='/recommend']")).to_be_visible()
    assert all(request.url.startswith((f"{service.url}/", "data:")) for request in tab.requests)
    assert not tab.errors


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "index.html").write_text("<!doctype html><title>Another site</title>")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_another_sites_page_can_neither_read_nor_write(service, visit, other_site):
    attempts = """async (url) => {
        const attempt = (path, options) => fetch(url + path, options).then(answer => answer.text(), () => "");
        const event = (user) => JSON.stringify({interactions: [{user, item: "band000"}]});
        const json = {"Content-Type": "application/json"};
        return [
            await attempt("/users"),
            await attempt("/recommend?preview=true", {method: "POST", headers: json, body: '{"friends": ["ada1"]}'}),
            await attempt("/events", {method: "POST", headers: json, body: event("guest1")}),
            await attempt("/users/zoe1", {method: "DELETE"}),
            // A browser sends these without asking the service first.
            await attempt("/events", {method: "POST", mode: "no-cors", body: event("guest2")}),
            await attempt("/events", {method: "POST", mode: "no-cors", body: new Blob([event("guest3")])}),
        ];
    }"""

    def refusals():
        return sum(map(float, re.findall(r'requests_total{.*status="403"} (\S+)', service.http.get("/metrics").text)))

    def guests_and_zoe():
        return service.get("/users", q="guest")["users"], "zoe1" in service.get("/users", q="zoe1")["users"]

    assert visit(other_site).page.evaluate(attempts, service.url) == [""] * 6
    assert guests_and_zoe() == ([], True)
    # All six reached the service, so it was not the browser that kept them from it.
    eventually(lambda: refusals() >= 6)

    # The same script does read and write from the service's own origin.
    assert all(visit(service.url).page.evaluate(attempts, service.url))
    assert guests_and_zoe() == (["guest1"], False)
