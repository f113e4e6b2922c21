"""Input past a stated limit gets a quick, true refusal, and a locked-down machine still runs the product."""

import gzip
import json
import os
import re
import subprocess
import sys
import unicodedata
from datetime import UTC, date, datetime
from importlib.metadata import packages_distributions
from pathlib import Path

import pandas as pd
import pytest
from events import world
from helpers import ids, plays
from hypothesis import given
from hypothesis import strategies as st
from lowest import lower_bounds

import warmstart as ws
from warmstart.data.dates import read_each
from warmstart.data.times import read_times
from warmstart.persistence import modelfile
from warmstart.text import normalised

ACCENTS = "a" + "\u0315\u0300" * 100_000
CAPPED = """
import resource, sys, warmstart as ws
ws.Dataset.load(sys.argv[1])
with open("/proc/self/statm") as status:
    cap = int(status.read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[2:]:
    try:
        tables = (sys.argv[1], None, path) if "items" in path else (path,)
        print(ws.load(path) if path.endswith(".model") else ws.Dataset.load(*tables))
    except ws.WarmstartError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_the_refusals_hold_under_a_cap_on_memory_and_time(tmp_path):
    def nested(depth):
        return "[" * depth + "]" * depth

    manifest = json.dumps({"__metadata__": {"warmstart": nested(2000)}}, separators=(",", ":")).encode()
    endless = gzip.compress(b"user,item\n") + gzip.compress(b"a" * 10**7) * 200
    cases = {
        "line.csv.gz": (endless, "line 2: this line has over 2,000,000 bytes"),
        "line.jsonl.gz": (endless, "line 2: this line has over 16,000,000 bytes"),
        "row.csv": (f"user,item\na,b\nc,{'d' * 3_000_000}\n", "line 3: this line has over 2,000,000 bytes"),
        "quoted.csv": ('user,item,note\na,b,"' + "text\n" * 600_000 + '"\n', "this row has over 2,000,000 bytes"),
        "id.csv": (f"user,item\n{ACCENTS},b\n", "has over 4,096 characters"),
        "rating.csv": (f"user,item,rating\na,b,{ACCENTS}\n", "give --column rating="),
        "time.csv": (f"user,item,time\na,b,{ACCENTS}\n", "1 interactions"),
        "items.csv": (f"item,title,genre\nb,{ACCENTS},{ACCENTS}\n", "1 interactions"),
        "deep.jsonl": (f'{{"user": "a", "item": {nested(2000)}}}', "nests over 200 levels deep"),
        "deep-items.jsonl": (f'{{"item": "b", "tags": {nested(200_000)}}}', "nests over 200 levels deep"),
        "deep.model": (len(manifest).to_bytes(8, "little") + manifest, "nests over 200 levels deep"),
    }
    (tmp_path / "sound.csv").write_text("user,item\na,b\n")
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    printed = subprocess.check_output([sys.executable, "-c", CAPPED, "sound.csv", *cases], cwd=tmp_path, text=True)
    for line, (_, message) in zip(printed.splitlines(), cases.values(), strict=True):
        assert message in line and len(line) < 400


def test_the_longest_row_and_the_longest_id_are_read(tmp_path):
    user = "é" * 4096
    start = f"{user},x,".encode()
    (tmp_path / "plays.csv").write_bytes(b"user,item,note\n" + start + b"n" * (2_000_000 - len(start) - 1) + b"\n")
    model = ws.fit(ws.Dataset.load(tmp_path / "plays.csv"), "friends")
    assert model.update(erase=[user]).recommend(user=user).unknown["user"] == [user]
    with pytest.raises(ws.WarmstartError, match=r"^.{,100} in friends has over 4,096 characters"):
        model.recommend(friends=[ACCENTS])


@given(st.text("ae \u0301\u0323é각ﬁ", min_size=1, max_size=9), st.sampled_from(["NFC", "NFKC", "NFKD"]))
def test_a_long_text_is_normalised_as_a_short_one_is(text, form):
    long = f"{text}." * 600
    assert normalised(form, long) == unicodedata.normalize(form, long)


MAY_DAY = [20240501, "20240501", 202405010000, 20240501000000, "2024-05-01", "2024/05/01", "1 May 2024", "01.05.2024"]
MAY_DAY += [1714521600, "1714521600", 1714521600_000, 1714521600_000_000, 1714521600 * 10**9, date(2024, 5, 1)]


def test_every_form_of_a_time_is_read_alike_in_events_and_until(tmp_path):
    assert set(read_times(MAY_DAY)) == {1714521600 * 10**6}
    ws.fit(world(), "friends").save(tmp_path / "model")
    model = ws.load(tmp_path / "model", store=tmp_path / "db")
    model.update(interactions=plays("N", "wx", time="2024-04-01") + plays("N", "y", time="2024-05-02"))
    model.update(interactions=plays("N", "w", removed=True, time=20240501))
    assert sorted(ids(model.recommend(user="N"))) == ["w", "z"]
    for until in (20240501, "1 May 2024"):
        assert "less 1 later events" in world().with_events(tmp_path / "db", until=until).notes[-1]
    with pytest.raises(ws.WarmstartError, match="could have the day or the month first"):
        model.update(interactions=plays("N", "w", time="01/02/2024"))
    with pytest.raises(ws.WarmstartError, match="is not a time"):
        model.update(interactions=plays("N", "w", time=20240231))


@pytest.mark.parametrize(
    ("times", "order"),
    [
        ([20240502, 1714521600, 20240430093000], "zyx"),
        ([20240502, 20240599, 5], "zxy"),
        ([20240502, 20240501, 20240430], "zyx"),
    ],
)
def test_a_file_reads_a_compact_date_as_an_event_does(times, order):
    data = ws.Dataset.load(pd.DataFrame({"user": "a", "item": list("xyz"), "time": times}))
    assert "".join("xyz"[place] for place in data.times.values.argsort()) == order


@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2100, 1, 1)), min_size=1),
    st.sampled_from(["", "Z", "+05:30", "-0800"]),
)
def test_the_quick_reading_of_iso_times_is_that_of_files(moments, zone):
    texts = [moment.isoformat() + zone for moment in moments]
    assert read_times(texts) == read_each(texts)
    assert read_times([moments[0]]) == read_times([moments[0].replace(tzinfo=UTC)])


def test_kernels_run_where_numba_has_no_folder_for_its_cache(tmp_path):
    """Numba is left with the one place that the variable names, which here is under a file."""
    (tmp_path / "file").touch()
    environment = os.environ | {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    script = (
        "import numpy as np; from warmstart.kernels import bpr, scoring; "
        "f = scoring.inverse_norms; assert not f.stats.cache_path; print(f(np.ones((1, 1), np.float32)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[1.]\n"


def test_a_checkpoint_and_a_model_are_two_kinds_of_file(tmp_path):
    modelfile.write(tmp_path / "step", {"fit": {}}, {}, modelfile.CHECKPOINT)
    modelfile.write(tmp_path / "step", {"fit": {}}, {}, modelfile.CHECKPOINT)
    with pytest.raises(ws.WarmstartError, match="another kind"):
        ws.fit(world(), "friends").save(tmp_path / "step")


def test_every_package_that_the_source_imports_is_declared_with_a_lower_bound():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(ws.__file__).parent.rglob("*.py"))
    imported = {
        *re.findall(r"^ *import (\w+)", source, re.M),
        *re.findall(r"^ *from (\w+)[\w.]* import ", source, re.M),
    }
    # pandas is imported only to hand a frame to a caller who asks for one.
    outside, packages = imported - {*sys.stdlib_module_names, "warmstart", "pandas"}, packages_distributions()
    assert "numpy" in outside
    assert {packages[name][0].lower().replace("_", "-") for name in outside} <= set(lower_bounds())
