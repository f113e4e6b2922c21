"""The blocks of docs/walkthrough.md run as they are written, but for the ports."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect
from service import eventually
from test_page import MARKUP_TITLE, chromium

PAGE = Path(__file__).parents[2] / "docs/walkthrough.md"
MISSING = [name for name in ("bash", "curl", "chromium") if shutil.which(name) is None]
pytestmark = pytest.mark.skipif(bool(MISSING), reason=f"not on PATH: {', '.join(MISSING)}")


class Reader:
    """Follows the page from top to bottom in one shell."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
            self.ports = {"8000": one.getsockname()[1], "8080": two.getsockname()[1]}
        text = re.sub(r"\b(8000|8080)\b", lambda port: str(self.ports[port[0]]), PAGE.read_text(encoding="utf-8"))
        self.folder, self.blocks = folder, re.findall(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", text, re.DOTALL)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("WARMSTART_")}
        environment |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        environment |= {"TMPDIR": str(folder), "no_proxy": "127.0.0.1"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.shell = subprocess.Popen(
            ["bash", "-eo", "pipefail"], cwd=folder, env=environment, start_new_session=True, **pipes
        )

    def run(self, commands):
        """Return the lines that the commands print."""
        self.shell.stdin.write(f"trap 'echo failed' ERR\n{commands}\necho done\n")
        lines = []
        while (line := self.shell.stdout.readline()) != "done\n":
            assert line not in ("", "failed\n"), (commands, lines)
            lines.append(line.strip())
        return lines

    def step(self):
        """Save the files that come before the next commands, and run those."""
        while (block := self.blocks.pop(0))[1] != "bash":
            (self.folder / block[0]).write_text(block[2], encoding="utf-8")
        return self.run(block[2])

    def answer(self):
        return json.loads(self.step()[-1])

    def api(self, arguments):
        return json.loads(self.run(f"api {arguments}")[0])


@pytest.fixture
def reader(tmp_path):
    with (reader := Reader(tmp_path)).shell:
        yield reader
        with suppress(ProcessLookupError):
            os.killpg(reader.shell.pid, signal.SIGKILL)


def items(answer):
    return [entry["item"] for entry in answer["items"]]


def is_up(url):
    with suppress(httpx.ConnectError):
        return httpx.get(url, trust_env=False).is_success


def sign_up(browser, site, *topics):
    page = browser.new_page()
    page.goto(site)
    for topic in topics:
        page.get_by_label(topic).check()
    page.get_by_role("button", name="Sign up").click()
    expect(page.get_by_role("status")).to_have_text("Choose a course.")
    return page, page.locator("li button").all_text_contents()


def check_the_commands_learn(reader):
    assert reader.answer()["status"] == "ok"
    assert len(items(reader.answer())) == 4
    assert reader.answer()["interests"] == {"topic": ["cooking", "gardening", "music"]}
    first = reader.answer()
    assert (sorted(items(first)), first["basis"]) == (["choir", "drums", "guitar", "piano"], ["interests"])
    assert reader.answer()["accepted"] == 5
    assert items(reader.answer())[0] == "choir" != items(first)[0]


def check_the_page_learns(browser, site):
    page, before = sign_up(browser, site, "gardening")
    gardening = {"Compost Basics", "Herbs on a Balcony", "Pruning Roses", "Saving Seeds"}
    assert set(before) == gardening
    page.get_by_role("button", name=before[-1]).click()
    expect(page.get_by_role("status")).to_have_text(f"You chose {before[-1]}.")
    after = sign_up(browser, site, "gardening")[1]
    assert after[0] == before[-1] and set(after) == gardening


def check_a_visitor_acts_only_as_themselves(reader, site):
    click = {"items": ["soup"], "request_id": "0" * 32}
    with httpx.Client(base_url=site, trust_env=False) as http:
        assert http.post("/track/click", json=click).status_code == 422
        assert reader.run("echo $WARMSTART_API_KEY")[0] not in http.get("/").text
        assert http.post("/track/purchase", json=click).status_code == 422
        assert http.post("/track/click", json=click | {"items": ["made-up"]}).status_code == 422
        forged = click | {"user": "first", "erase": ["first"]}
        assert http.post("/track/click", json=forged, headers={"Cookie": "session=first"}).is_success
    first = reader.api("'/user?id=first'")
    assert (first["attributes"], [each["item"] for each in first["history"]]) == ({"level": ["beginner"]}, ["choir"])


def check_markup_stays_text(reader, browser, site):
    events = {"items": [{"item": "choir", "title": MARKUP_TITLE}]}
    reader.api(f"/events --json '{json.dumps(events)}'")
    page, titles = sign_up(browser, site)
    assert MARKUP_TITLE in titles and page.locator("img, b").count() == 0


def test_the_walkthrough(reader):
    """It is one test, since each step needs those before it."""
    check_the_commands_learn(reader)
    reader.step()
    site = f"http://127.0.0.1:{reader.ports['8080']}"
    with chromium() as browser:
        eventually(lambda: is_up(site))
        check_the_page_learns(browser, site)
        [group] = [each for each in reader.api("/report")["groups"] if each["basis"] == "interests"]
        assert (group["answers"], group["shown"], group["clicked"]) == (4, 3, 2)
        assert re.search(r"interests +newcomers +4 +50.00%", "\n".join(reader.step()))
        check_a_visitor_acts_only_as_themselves(reader, site)
        check_markup_stays_text(reader, browser, site)
    reader.step()
    assert not reader.blocks and not is_up(site)
