"""An evaluation in every format."""

import base64
import csv
import io
import json
import re
import sys
from xml.etree import ElementTree

import pytest
from helpers import dataset, ndcg, results_of
from own_model import Crashing

import warmstart as ws

AWKWARD = "own_model:Blend:note=<script>$x^{&_%\\\x1b"


def test_one_user_and_no_results_at_all_can_be_written_in_every_format(tmp_path):
    data = dataset({"a": "xyz", "b": "x"})
    with pytest.warns(ws.WarmstartWarning, match="failed"):
        nothing = ws.evaluate(data, Crashing, protocol="paper")
    lonely = ws.evaluate(data, ["random", "popularity"], protocol="paper")
    for suffix in ("txt", "json", "csv", "tex", "html"):
        for evaluation, expected in ((nothing, "model" if suffix == "csv" else "Crashing"), (lonely, "popularity")):
            evaluation.save(tmp_path / f"results.{suffix}")
            assert expected in (tmp_path / f"results.{suffix}").read_text(encoding="utf-8")
    assert results_of(lonely)["random"]["intervals"] == {}
    assert "since they have met all other items: 1." in str(lonely)


@pytest.fixture(scope="module")
def awkward(community):
    with pytest.warns(ws.WarmstartWarning, match="failed"):
        return ws.evaluate(community, [AWKWARD, "friends", Crashing], protocol="extreme", cutoffs=[5, 10])


def test_every_format_has_the_figure_the_users_and_the_marks(awkward):
    result = results_of(awkward, "friends only")[AWKWARD]
    for text in (str(awkward), awkward.to_latex(), awkward.to_html()):
        for part in (f"{ndcg(result):.4f}", f"{result['users']} users", "+friends (reconstruction)", "FAILED"):
            assert part in text
        assert "\x1b" not in text
    row = next(csv.DictReader(io.StringIO(awkward.to_csv())))
    assert (float(row["ndcg@10"]), int(row["users"]), row["reconstruction"]) == (ndcg(result), result["users"], "True")
    frame = awkward.to_frame()
    assert list(frame.columns) == list(row)
    assert (frame["model"][0], frame["ndcg@10 low"][0]) == (AWKWARD, result["intervals"]["ndcg@10"][0])
    assert json.loads(json.dumps(awkward.to_dict(), allow_nan=False)) == awkward.to_dict()


def test_a_users_text_stays_text_in_latex(awkward):
    escaped = r"own\_model:Blend:note=\textless{}script\textgreater{}\$x\textasciicircum{}\{\&\_\%\textbackslash{}"
    assert escaped in awkward.to_latex()
    assert awkward.to_latex().isascii()


def test_the_report_is_self_contained_and_a_users_text_stays_text(awkward):
    html = awkward.to_html()
    assert not re.search("<script|<b>|https?:", html)
    assert "&lt;script&gt;" in html
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', html)
    assert len(images) == html.count("src=") == 3
    for image in images:
        assert re.search(
            r"<script>\$x.*reconstruction", "".join(ElementTree.fromstring(base64.b64decode(image)).itertext())
        )


def test_a_missing_extra_names_its_install_command(awkward, community, monkeypatch):
    for module in ("matplotlib", "optuna"):
        monkeypatch.setitem(sys.modules, module, None)
    for call in (awkward.to_html, lambda: ws.tune(community, "popularity")):
        with pytest.raises(ws.WarmstartError, match=r"pip install 'warmstart\[studies\]'"):
            call()
