"""The page at `/`, in a real browser."""

import re
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from helpers import contents
from playwright.sync_api import expect, sync_playwright
from service import Service, eventually

import warmstart as ws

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
    items["kind"] = ["<i>odd</i>" if item in ODD_ITEMS else None for item in items["item"]]
    return ws.fit(ws.Dataset.load(pd.DataFrame(sorted(interactions), columns=["user", "item"]), items=items), "itemknn")


@pytest.fixture(scope="module")
def service(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "open.model"
    model.set_privacy(name_friends=True).save(path)
    with Service(path) as running:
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
        self.options = page.get_by_role("option")
        self.personal = page.get_by_role("region", name="For you")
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

    def expect_list(self, service, **query):
        answer = service.recommend(**query, explain=True)
        assert answer["basis"] != ["popularity"]
        expect(self.personal).to_have_attribute("aria-busy", "false")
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


def names(answer):
    return [entry["title"] or entry["item"] for entry in answer["items"]]


def test_the_keyboard_alone_gets_the_list_of_the_api_with_its_reasons(service, visit):
    tab, popular = visit(service.url), service.get("/items")
    expect(tab.popular.locator(".title")).to_have_text(names(popular))

    users = service.get("/users", q="ada", n=8)["users"]
    tab.press("Tab", "a", "d", "a")
    expect(tab.options).to_have_text([*users, "adaadd as typed"])
    expect(tab.friends).to_have_attribute("aria-expanded", "true")
    tab.press("ArrowDown", "ArrowDown", "ArrowUp")
    selected = tab.page.get_by_role("option", selected=True)
    expect(selected).to_have_text(users[1])
    expect(tab.friends).to_have_attribute("aria-activedescendant", selected.get_attribute("id"))
    tab.press("Enter")
    tab.expect_list(service, friends=[users[1]])

    starters = service.get("/starters", n=8)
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
        ([name not in names(popular) for name in names(answer)], "not in Popular"),
    ):
        assert any(expected)
        assert [words in row for row in shown] == expected
    expect(tab.page.get_by_role("status")).to_contain_text(f"First: {names(answer)[0]}")

    tab.press("Tab", "Tab", "Enter")
    history = [pick["item"], answer["items"][0]["item"]]
    tab.expect_list(service, friends=[users[1]], history=history)
    expect(tab.personal.get_by_role("button").first).to_be_focused()

    tab.press("Shift+Tab", "Enter")
    expect(tab.chip(pick["title"])).to_be_focused()
    tab.press("Space")
    expect(tab.liked).to_be_focused()
    tab.press("Shift+Tab", "Enter")
    expect(tab.friends).to_be_focused()
    expect(tab.personal).to_contain_text("Pick a friend or an item")

    posts = [request for request in tab.requests if request.method != "GET"]
    assert {request.url for request in posts} == {f"{service.url}/recommend"}
    assert all(request.post_data_json["friends"] or request.post_data_json["history"] for request in posts)
    assert all(request.url.startswith(f"{service.url}/") for request in tab.requests)
    assert not tab.errors


def test_markup_stays_text(service, visit):
    tab = visit(service.url)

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


def test_odd_ids_and_items_without_titles_reach_the_service_unchanged(service, visit):
    tab, history = visit(service.url), ["__proto__", "x/y?&#"]
    for user in [*ODD_USERS, "0042"]:
        tab.pick(tab.friends, user)
    for item in history:
        tab.pick(tab.liked, item)
    tab.expect_list(service, friends=ODD_USERS, history=history)
    sent = [request.post_data_json for request in tab.requests if request.method == "POST"][-1]
    assert (sent["friends"], sent["history"]) == (ODD_USERS, history)
    expect(tab.personal).to_contain_text(re.compile(r"6 friends: .* and 1 more"))


def test_a_narrow_phone_works_by_touch_and_nothing_overflows(service, visit):
    tab = visit(service.url, viewport={"width": 320, "height": 640}, has_touch=True, is_mobile=True)

    def check_layout():
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 320
        for target in tab.page.locator("input, button, a, [role=option]").filter(visible=True).all():
            box = target.bounding_box()
            assert min(box["width"], box["height"]) >= 44 and box["x"] + box["width"] <= 320, target

    for box, text, name in ((tab.friends, "longw", ODD_USERS[-1]), (tab.liked, "unbroken", LONG_TITLE)):
        box.tap()
        tab.page.keyboard.insert_text(text)
        expect(tab.options.first).to_contain_text(name)
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 320
        tab.options.first.tap()
    expect(tab.personal).to_contain_text(f"Goes with {LONG_TITLE}")
    check_layout()
    tab.personal.get_by_role("button", name=f"Like {RTL_TITLE}").tap()
    tab.chip(LONG_TITLE).tap()
    tab.expect_list(service, friends=ODD_USERS[-1:], history=["rtl"])
    tab.liked.tap()
    expect(tab.options).to_have_count(8)
    check_layout()


def test_a_late_answer_does_not_replace_a_newer_one(service, visit):
    tab = visit(service.url)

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

    with delayed("**/recommend", lambda: tab.pick(tab.friends, "ada1")):
        tab.pick(tab.friends, "ben1")
        newer = tab.expect_list(service, friends=["ada1", "ben1"])
    assert tab.personal.locator(".title").all_text_contents() == names(newer)
    assert names(newer) != names(service.recommend(friends=["ada1"]))

    with delayed("**/users?*", lambda: tab.friends.fill("cleo")):
        tab.friends.fill("0042")
        expect(tab.options).to_have_text(["0042"])
    assert tab.options.all_text_contents() == ["0042"]


def test_errors_a_lost_connection_and_a_degraded_answer_are_shown(service, visit):
    tab = visit(service.url)
    alert, retry = tab.page.get_by_role("alert"), tab.page.get_by_role("button", name="Try again")
    tab.pick(tab.friends, "ada1")
    answer = tab.expect_list(service, friends=["ada1"])

    tab.page.context.set_offline(True)
    tab.chip("ada1").click()
    tab.popular.get_by_role("button").first.click()
    expect(alert).to_contain_text("cannot be reached")
    expect(tab.personal.get_by_role("listitem")).to_have_count(0)
    tab.liked.fill("a")
    expect(tab.page.locator("#liked .popup")).to_contain_text("cannot be reached")
    tab.page.context.set_offline(False)

    for reply, words in (
        ({"status": 422, "json": {"detail": "<b>too</b> many."}}, "<b>too</b> many."),
        ({"status": 502, "body": "<h1>Bad gateway</h1>"}, "HTTP 502"),
    ):
        tab.page.route("**/recommend", lambda route, _, reply=reply: route.fulfill(**reply))
        retry.click()
        expect(alert).to_contain_text(words)

    degraded = tab.page.locator("#degraded")
    expect(degraded).to_be_hidden()
    tab.page.route("**/recommend", lambda route: route.fulfill(json=answer | {"degraded": True}))
    retry.click()
    expect(degraded).to_be_visible()
    expect(alert).to_be_hidden()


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
    expect(tab.friends).to_be_focused()

    assert tab.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    assert tab.page.evaluate("[localStorage.length, sessionStorage.length, document.cookie]") == [0, 0, ""]
    assert tab.page.url == f"{locked.url}/"
    tab.page.reload()
    expect(box).to_be_focused()
    expect(box).to_be_empty()


def test_without_user_search_an_id_is_typed_and_an_unknown_one_is_marked(locked, visit):
    tab = visit(locked.url)
    tab.page.get_by_label("API key").fill(KEY)
    tab.press("Enter")
    tab.friends.click()
    expect(tab.page.locator("#friends .popup")).to_contain_text("User search is off")
    tab.pick(tab.friends, "ada")
    expect(tab.chip("ada")).to_contain_text("unknown")
    expect(tab.personal).to_contain_text("falls back on popularity")

    tab.pick(tab.friends, "0042")
    tab.expect_list(locked, friends=["0042"])
    expect(tab.chip("0042")).not_to_contain_text("unknown")
    # This model neither names a friend nor counts a single one.
    expect(tab.personal.locator(".why").first).to_have_text("")


def test_the_page_works_under_a_path_prefix(service, visit):
    tab, prefix = visit("about:blank"), f"{service.url}/behind/proxy/"
    tab.page.route(f"{prefix}**", lambda route: route.continue_(url=route.request.url.replace("/behind/proxy", "")))
    tab.page.route(lambda url: not url.startswith(prefix), lambda route: route.abort())
    tab.page.goto(prefix)
    tab.pick(tab.friends, "ada1")
    tab.expect_list(service, friends=["ada1"])
    assert tab.page.get_by_role("link").evaluate("link => link.href") == f"{prefix}docs"
    assert not tab.errors


def test_the_api_docs_render_with_nothing_from_outside(service, visit):
    tab = visit(f"{service.url}/docs")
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
            await attempt("/recommend", {method: "POST", headers: json, body: '{"friends": ["ada1"]}'}),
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
