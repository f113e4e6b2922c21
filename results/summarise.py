"""Fill the tables of docs/results.md from the reports here, and draw its plots: `python results/summarise.py`.

A table follows a comment, `<!-- claims: FOLDER/STUDY: TEXT; ... -->`, and has each claim that starts with such a text.
"""

import json
import re
from pathlib import Path

from matplotlib.figure import Figure

from warmstart.studies.report import claim_row

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
PAGE = DOCS / "results.md"
DATASETS = {"lastfm": "Last.fm", "epinions": "Epinions", "yelp": "Yelp", "ciao": "Ciao", "moocs": "MOOCs"}
# These are sections of the page on accuracy, each with the row of its first table that has a ratio for each dataset.
LEADS = {"Forward in time": "Geometric mean", "Newcomers, without times": "Geometric mean", "New items": "`ranker`"}
OURS, OTHERS = "#2563a8", "#a8b0ba"


def report(name: str) -> dict:
    return json.loads((HERE / f"{name}.json").read_bytes())


def dataset_of(name: str) -> str:
    return DATASETS[re.match("[a-z]+", name)[0]]


def page() -> str:
    def filled(match: re.Match) -> str:
        rows = [["Claim", "Report", "Gain, with its 95% interval", "Verdict"], ["---"] * 4]
        for name, start in (each.split(": ") for each in match[2].split("; ")):
            claims = map(claim_row, report(name)["claims"])
            text, _, gain, verdict = next(claim for claim in claims if claim[0].startswith(start))
            rows.append([text, f"[{dataset_of(name)}](../results/{name}.html)", gain, verdict])
        return match[1] + "".join(f"| {' | '.join(row)} |\n" for row in rows)

    return re.sub(r"(<!-- claims: (.*) -->\n)(?:\|.*\n)*", filled, PAGE.read_text(encoding="utf-8"))


def leads() -> dict[str, dict[str, float]]:
    text, panels = (DOCS / "reference" / "accuracy.md").read_text(encoding="utf-8"), {}
    for section, label in LEADS.items():
        rows = [line.split("|")[1:-1] for line in text.partition(f"## {section}\n")[2].splitlines() if line[:1] == "|"]
        cells = zip(rows[0][1:], next(row for row in rows if row[0].strip().startswith(label))[1:], strict=True)
        ratios = {name.strip(): float(re.findall(r"[\d.]+", cell)[-1]) for name, cell in cells if "mean" not in name}
        panels[section] = {name: 100 * (ratio - 1) for name, ratio in ratios.items()}
    return panels


def ptgnn_lists() -> dict[str, dict[str, float]]:
    panels = {}
    for name in ("lastfm-32/ptgnn-extrinsic", "moocs/ptgnn-extrinsic"):
        published, _, ours = (table["cells"] for table in report(name)["tables"])
        panels[dataset_of(name)] = {
            each["row"]: each["mean"] for each in published + ours if each["column"] == "NDCG@20"
        }
    return panels


def draw(name: str, panels: dict[str, dict[str, float]], axis: str, form: str, faint: tuple[str, ...] = ()) -> None:
    most = max(map(len, panels.values()))
    figure = Figure(figsize=(9, 0.9 + 0.22 * most), layout="constrained")
    for axes, (title, values) in zip(figure.subplots(1, len(panels), sharex=True), panels.items(), strict=True):
        bars = axes.barh([*values], [*values.values()], color=[OTHERS if row in faint else OURS for row in values])
        axes.bar_label(bars, fmt=form, padding=2, size=8)
        axes.set(title=title, ylim=(most - 0.4, -0.6), xmargin=0.2)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(axis, size=10)
    figure.savefig(DOCS / name, dpi=110)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    draw("leads.png", leads(), "The ranker's NDCG@10 above that of the best simple method, in percent", "%+.0f")
    draw("ptgnn-lists.png", ptgnn_lists(), "NDCG@20 for cold users", "%.3f", ("popularity", "ncf", "ranker"))
