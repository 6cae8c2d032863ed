"""Headless Chromium against a real `mvbench ui`. It waits for what it expects, never for time."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

import mvbench

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE_MS = 240_000
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def served(port):
    """The first link that `mvbench ui` prints."""
    command = [sys.executable, "-m", "mvbench", "ui", "--port", str(port)]
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as ui:
        try:
            name, _, link = ui.stdout.readline().strip().partition(": ")
            assert name == "study"
            family = psutil.Process(ui.pid).children(recursive=True)
            sockets = [each for process in family for each in process.net_connections()]
            assert {s.laddr for s in sockets if s.status == "LISTEN"} == {("127.0.0.1", port)}
            for environ in (process.environ() for process in family):
                assert environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
                assert not shutil.which("docker", path=environ["PATH"])
            yield link
        finally:
            ui.terminate()
    assert ui.returncode == 0
    socket.create_server(("127.0.0.1", port)).close()  # fails if a server was left behind


@contextmanager
def browser_page(playwright, origin, theme):
    """A page that can reach `origin` and nothing else."""
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS, timeout=PATIENCE_MS)
        context = browser.new_context(
            viewport={"width": 1280, "height": 800},
            service_workers="block",
            reduced_motion="reduce",
            color_scheme=theme,
        )
        context.set_default_timeout(PATIENCE_MS)
        context.route(
            lambda url: not url.startswith((origin, "file:")), lambda route: route.abort()
        )
        yield context.new_page()
        browser.close()


def follow(page, name):
    """Take a link of the description. A click would load the whole UI again, in a new tab."""
    page.get_by_role("link", name=name, exact=True).evaluate("link => location = link.href")


@pytest.mark.system
@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_a_sceptic_finds_the_answer(fill, workdir):
    playwright = pytest.importorskip("playwright.sync_api")
    expect = playwright.expect
    expect.set_options(timeout=PATIENCE_MS)
    methods = {"labels": ["harmed", "flaky", "steady"], "safeness": True}
    fill(**methods, repeats=5)
    mvbench.report("study", metrics="acc", output="report")
    port = free_port()
    origin = f"http://127.0.0.1:{port}/"

    with served(port) as link, browser_page(playwright, origin, "dark") as page:

        def column(key):
            return page.locator(f"[role=gridcell][col-id='{key}']")

        def expect_from_the_top(key, texts):
            for number, text in enumerate(texts):
                cell = page.locator(f"[row-index='{number}']").locator(column(key))
                expect(cell).to_have_text(text)
                expect(cell).to_be_in_viewport(ratio=0.9)

        def choose(shown, view):
            page.get_by_role("button", name=shown).click()
            page.get_by_role("menu").get_by_text(view).click()

        fill(**methods, repeats=6)  # while the server runs
        page.goto(link)
        setting = page.get_by_role("row", name="synthetic, 3 views, samples 0.6")
        expect(setting.locator("b")).to_have_text("steady")
        expect(setting).to_contain_text("flaky: 3 of 6 failed")
        expect(setting).to_be_in_viewport()
        expect(page.get_by_text("<b>singular</b>").first).to_be_visible()

        page.get_by_role("link", name="Means in MLflow").click()
        standings = ["★ best", "worse", "not ranked: 3 of 6 failed"]
        expect_from_the_top("tags.`standing`", standings * 2)
        page.get_by_text("acc on all samples", exact=True).click()
        in_order = ["90.25", "90.25", "85", "85", "80.25", "60.25"]
        expect_from_the_top("metrics.`acc on all samples`", in_order)
        page.reload()
        expect_from_the_top("metrics.`acc on all samples`", in_order)

        choose("Means", "Verdicts")
        search = page.get_by_placeholder("metrics.rmse")
        expect(column("tags.`finding.incomplete`")).to_have_count(6)
        search.fill("tags.kind = 'summary' and params.rate = '0.6'")
        search.press("Enter")
        expect(column("tags.`finding.incomplete`")).to_have_count(3)
        search.blur()
        page.get_by_role("link", name="0.6 synthetic 3V: harmed").click()
        verdict = page.locator("p", has_text="Learning from incomplete samples: unsafe.")
        expect(verdict).to_contain_text("-30.00 points")
        expect(page.get_by_text("verdict.incomplete")).to_be_visible()
        expect(page.get_by_text("mvbench.plan.0000")).to_be_attached()
        expect(page.get_by_text("mvbench.plan.0000")).to_be_hidden()
        page.go_back()
        findings = ["unsafe", "inconclusive; 3 of 6 failed", "likely safe"]
        expect_from_the_top("tags.`finding.incomplete`", findings)
        expect(column("tags.`finding.incomplete`")).to_have_count(3)
        expect_from_the_top("tags.`scores.incomplete`", ["complete samples: 60.25 against 90.25"])

        choose("Verdicts", "Curves")
        chart = page.locator(".js-plotly-plot").first
        expect(chart.locator(".scatterlayer .point")).to_have_count(12)  # with complete-only
        lines = chart.evaluate("plot => plot.data.map(line => [...line.x, ...line.y])")
        # MLflow draws each line twice, once smoothed. Both must pass through the means.
        drawn = {tuple(round(value, 6) for value in line) for line in lines}
        assert drawn == {(20, 60, 0.8025, 0.6025), (20, 60, 0.9025, 0.9025), (20, 60, 0.85, 0.85)}

        assert page.get_by_role("link", name="Report").evaluate("link => link.href") == link
        follow(page, "Files (outdated)")
        frame = page.frame_locator("iframe")
        expect(frame.get_by_text("report is outdated")).to_be_visible()

        # The same server as a remote store, which keeps the files itself.
        mvbench.export_results("study", "study.jsonl")
        mvbench.import_results("study.jsonl", name="remote", tracking_uri=origin)
        mvbench.report("remote", metrics="acc", output="remote", tracking_uri=origin)
        page.goto(f"{origin}mvbench")
        items = page.get_by_role("listitem")
        report = items.filter(has_text="study").get_by_role("link", name="Report")
        assert report.evaluate("link => link.href") == link
        items.filter(has_text="remote").get_by_role("link", name="Means").click()
        expect(page.get_by_text("No cells: imported rows")).to_be_visible()
        follow(page, "Report")
        frame.get_by_role("link", name="Sources").click()
        expect(frame.get_by_role("heading", name="Sources")).to_be_in_viewport()

        for address in (f"{link}?figures", (workdir / "report" / "report.html").as_uri()):
            page.goto(address)
            expect(page.get_by_role("figure").first).to_be_visible()
            for width in (390, 768, 1440):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") == width
                page.get_by_role("link", name="Tables").click()
                score = page.get_by_role("cell", name=re.compile(r"^60\.2"))
                expect(score).to_be_in_viewport(ratio=1)


def test_a_busy_port_and_a_file_that_is_no_store_are_refused(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = cli("ui", "--port", taken.getsockname()[1])
    assert (busy.returncode, "Choose another --port" in busy.stderr) == (2, True)
    wrong = cli("ui", "--port", free_port(), "--tracking-uri", "sqlite:///toy.py")
    assert (wrong.returncode, "not a SQLite database" in wrong.stderr) == (2, True)
