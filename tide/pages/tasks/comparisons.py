"""A comparison of replays, as part of a page or as a file that needs nothing else."""

from pathlib import Path
from statistics import fmean
from typing import Any

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string

from hardware.phrases import Phrase
from scheduling.core.snapshots import moment
from scheduling.replay.comparison import Comparison
from tide.pages.charts import BarChart, Series, TimeChart

WAITS = {
    "mean_wait_h": Phrase("Mean"),
    "p95_wait_h": Phrase("95th pct."),
    "largest_wait_h": Phrase("Largest tasks"),
}
CHARTED_GROUPS = 8
STYLES = ("tokens", "base", "layout", "cards", "tables", "charts")


def context(comparison: Comparison) -> dict[str, Any]:
    def by_variant(rows: list[list[Any]]) -> list[Series]:
        return [Series(name, [row[at] for row in rows]) for at, name in enumerate(comparison.names)]

    def means(key: str, scale: float = 1) -> list[float]:
        return [scale * fmean(figures) for figures in comparison.measures[key]]

    def bars(title: str, unit: str, rows: dict[str, list[Any]]) -> BarChart:
        return BarChart(title=title, unit=unit, labels=list(rows), series=by_variant(list(rows.values())))

    charts = [
        bars(Phrase("Waits"), Phrase("hours"), {label: means(key) for key, label in WAITS.items()}),
        bars(
            Phrase("Mean waits of the groups that used most"),
            Phrase("hours"),
            dict(comparison.groups[:CHARTED_GROUPS]),
        ),
        bars(
            Phrase("Use"),
            "%",
            {
                Phrase("GPUs in use"): means("in_use", 100),
                Phrase("Started at once"): means("started_at_once", 100),
            },
        ),
    ]
    if "grams" in comparison.measures:
        charts.append(
            bars(
                Phrase("Estimated operational emissions"), "kg", {Phrase("All tasks"): means("grams", 0.001)}
            )
        )
    course = TimeChart(
        title=Phrase("GPUs waited for"),
        unit=Phrase("GPUs"),
        times=[moment(each) for each in comparison.times],
        series=[Series(*each) for each in zip(comparison.names, comparison.waiting_gpus, strict=True)],
    )
    return {"comparison": comparison, "rows": list(comparison.rows()), "course": course, "charts": charts}


def self_contained(comparison: Comparison) -> str:
    sheets = (Path(str(finders.find(f"css/{name}.css"))).read_text(encoding="utf-8") for name in STYLES)
    rules = (line for sheet in sheets for line in sheet.splitlines() if "url(" not in line)
    return render_to_string("queue/comparison_file.html", context(comparison) | {"styles": "\n".join(rules)})
