import shutil
from contextlib import contextmanager

import numpy as np
import plotly.graph_objects as go
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from foundation.report import Findings, Section
from scenarios import load, run
from sim.replay import extracts, figures
from sim.replay.page import write_replay
from sim.replay.report_page import write_report
from tests.scenarios.small import HOSTILE, small_run


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return small_run(tmp_path_factory)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@contextmanager
def opened(browser, path):
    """The page with no network. Any error, dialog or request fails the test."""
    context = browser.new_context(viewport={"width": 1366, "height": 768}, offline=True)
    page, complaints = context.new_page(), []
    page.set_default_timeout(90_000)
    page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
    page.on("pageerror", complaints.append)
    page.on("dialog", complaints.append)
    page.on("request", lambda sent: sent.url.startswith("http") and complaints.append(sent.url))
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready]")
    yield page
    assert page.locator("img").count() == 0
    context.close()
    assert complaints == []


def settle(page):
    """The map is drawn on the frame after a seek."""
    page.evaluate(
        "async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); }"
    )


def layer(page, name, run=0):
    """What a layer of the map shows, as {vehicle: (x, y)}."""
    settle(page)
    trace = (
        page.locator(".map")
        .nth(run)
        .evaluate(
            "(map, name) => { const { x, y, customdata } = map.data.find((t) => t.meta === name);"
            " return { x, y, customdata }; }",
            name,
        )
    )
    points = zip(trace["customdata"], trace["x"], trace["y"], strict=True)
    return {vehicle: (x, y) for vehicle, x, y in points if x is not None}


def cursor_time(page, plot, duration):
    area = page.locator(f"{plot} .nsewdrag").bounding_box()
    return (
        (page.locator(f"{plot} .cursor").bounding_box()["x"] - area["x"]) / area["width"] * duration
    )


def test_scrub_play_and_click(browser, small):
    with opened(browser, small.replay) as page:
        expect(page.locator("h1")).to_have_text("</script><b>small")

        page.locator("#scrub").fill("6")
        liars = set(small.table("attacks").filter(attack=2)["vehicle"])
        assert set(layer(page, "attacked")) == {0, *liars}
        assert set(layer(page, "ghosts")) == liars
        assert 0 in layer(page, "alerts")
        shown = layer(page, "honest") | layer(page, "attacked")
        truth = small.table("tracks").filter(time_ns=6 * 10**9).select("x", "y").to_numpy()
        assert np.allclose([shown[vehicle] for vehicle in range(10)], truth, atol=0.5)
        for plot in (".timeline", ".learning"):
            assert cursor_time(page, plot, 40) == pytest.approx(6, abs=0.3)

        page.locator(".map").evaluate(
            "(map) => { window.drawn = 0; map.on('plotly_transitioned', () => drawn++); }"
        )
        page.locator("#play").click()
        page.wait_for_function("() => Number(document.getElementById('scrub').value) > 9")
        page.wait_for_function("() => drawn > 3")
        if page.locator("#play").inner_text() == "Pause":
            page.locator("#play").click()
        assert 0 not in layer(page, "attacked")

        page.locator("#scrub").fill("21")
        settle(page)
        dot = page.locator(".map .scatterlayer .trace").evaluate_all(
            "(traces) => traces.find((t) => t.__data__[0].trace.meta === 'attacked')"
            ".querySelector('.point').getBoundingClientRect().toJSON()"
        )
        page.mouse.click(dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2)
        twin = page.locator("[data-panel=twin]")
        expect(twin.locator("h2")).to_have_text(f"{HOSTILE}/1")
        for text in ("yes, as spoof rpm", "Bus load", "Engine.RPM", "Accelerator", "joined"):
            expect(twin).to_contain_text(text)
        expect(twin.locator(".frames .marked").first).to_contain_text("316")
        inked = twin.locator("canvas").evaluate(
            "(c) => c.getContext('2d').getImageData(0, 0, 48, 48).data.filter((v) => v).length"
        )
        assert inked == 48 * 3

        page.select_option("#jump", index=1)
        expect(twin.locator("h2")).to_have_text(f"{HOSTILE}/0")
        expect(page.locator("#clock")).to_have_text("5.1 / 40 s")

        page.get_by_text("Confusion matrix").click()
        page.select_option(".round", "3")
        counts = page.locator(".matrix").evaluate("(matrix) => matrix.data[0].text")
        assert np.sum(counts) == small.summary["learning"]["held_out"]


def test_the_map_can_be_dragged_while_it_plays(browser, small):
    with opened(browser, small.replay) as page:
        page.select_option("#speed", "0.25")
        page.locator("#play").click()
        area = page.locator(".map .nsewdrag").bounding_box()
        west, east = page.locator(".map").evaluate("(map) => map.layout.xaxis.range")
        page.mouse.move(area["x"] + 50, area["y"] + 50)
        page.mouse.down()
        page.mouse.move(area["x"] + 150, area["y"] + 50, steps=4)
        settle(page)
        page.mouse.up()
        before = layer(page, "honest")
        while layer(page, "honest") == before:
            assert page.locator("#play").inner_text() == "Pause"
        moved = west - page.locator(".map").evaluate("(map) => map.layout.xaxis.range[0]")
        assert moved == pytest.approx(100 * (east - west) / area["width"], rel=0.2)


def test_two_runs_share_a_clock_and_one_may_have_nothing_in_it(browser, small, tmp_path):
    changes = ["attacks=[]", "learning=null", "vehicles.0.can=null", "rsus.count=0"]
    calm = run(load(small.folder / "scenario.yaml", changes), tmp_path / "calm", replay=False)
    write_replay([small, calm], tmp_path / "both.html")
    with opened(browser, tmp_path / "both.html") as page:
        page.locator("#scrub").fill("6")
        assert layer(page, "attacked", run=1) == {}
        assert layer(page, "honest", run=1) == layer(page, "honest") | layer(page, "attacked")
        expect(page.locator("#differences")).to_contain_text("attacks.0: can.dos → none")


def test_a_report_shows_its_tables_and_figures_as_text(browser, tmp_path):
    figure = go.Figure(go.Scatter(x=[1, 2, 3], y=[4, 5, 6], mode="markers"))
    report = Findings("Study", [Section(HOSTILE, header=["a"], rows=[[HOSTILE]], figure=figure)])
    write_report(report, tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        expect(page.locator("td")).to_have_text(HOSTILE)
        expect(page.locator(".scatterlayer .point")).to_have_count(3)


def test_long_tracks_are_thinned_evenly_and_keep_their_end(small, monkeypatch):
    monkeypatch.setattr(extracts, "MOST_TRACK_POINTS", 70)
    assert extracts.tracks(small)["times"] == [0, 6, 12, 18, 24, 30, 36, 40]


def test_figures_are_valid_plotly(small):
    for figure in (figures.road_map, figures.timeline, figures.learning_curve):
        assert go.Figure(figure(small)).layout.xaxis.title.text.endswith(")")
    curve = go.Figure(figures.learning_curve(small)).data[0]
    accuracy = small.table("rounds").select(pl.col("accuracy") * 100).to_series()
    assert curve.y == pytest.approx(accuracy.to_list(), abs=0.01)
