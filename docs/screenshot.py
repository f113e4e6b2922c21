"""Make docs/page.png again, from synthetic data. Needs the `dev` extra, and `chromium` on PATH."""

import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import warmstart as ws

DOCS = Path(__file__).resolve().parent


def main() -> None:
    sys.path[:0] = [str(DOCS.parent / folder) for folder in ("tests", "tests/serving")]
    from helpers import contents
    from service import Service
    from test_page import Visit, chromium

    data = ws.Dataset.synthetic()
    # One person's friends, since they tend to share a taste, as a newcomer's would.
    friends = sorted(friend for user, friend in contents(data)[1] if user == "noor3")[:4]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "demo.model"
        ws.fit(data, quality="fast").set_privacy(name_friends=True).save(path)
        with Service(path) as service, chromium() as browser:
            tab = Visit(browser.new_page(viewport={"width": 1360, "height": 800}))
            tab.page.goto(service.url)
            liked = service.recommend(friends=friends)["items"][0]
            for friend in friends:
                tab.pick(tab.friends, friend)
            tab.pick(tab.liked, liked["title"])
            tab.expect_list(service, friends=friends, history=[liked["item"]])
            tab.liked.blur()
            shot = tab.page.screenshot(full_page=True, animations="disabled")
    Image.open(BytesIO(shot)).convert("RGB").quantize(256).save(DOCS / "page.png", optimize=True)


if __name__ == "__main__":
    main()
