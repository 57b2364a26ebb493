"""A report as one offline page."""

from pathlib import Path

from foundation.report import Findings
from sim.replay.html import write_page
from sim.replay.theme import TEMPLATE


def write_report(report: Findings, path: Path) -> None:
    figures = {}
    for index, section in enumerate(report.sections):
        if section.figure is not None:
            figures[index] = section.figure.to_plotly_json()
            layout = figures[index]["layout"]
            layout["template"] = TEMPLATE
            layout.setdefault("margin", {"t": 50, "r": 20, "b": 50, "l": 60})
    write_page("report.html", path, figures, title=report.title, sections=report.sections)
