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
def browser_page(playwright, origin):
    """A page that can reach `origin` and nothing else."""
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS, timeout=PATIENCE_MS)
        context = browser.new_context(
            viewport={"width": 1280, "height": 800},
            service_workers="block",
            reduced_motion="reduce",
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
    fill(safeness=True, repeats=5)
    mvbench.report("study", metrics="acc", output="report")
    fill(safeness=True, repeats=6)
    port = free_port()

    with served(port) as link, browser_page(playwright, f"http://127.0.0.1:{port}/") as page:

        def column(key):
            return page.locator(f"[role=gridcell][col-id='{key}']")

        page.goto(link)
        expect(column("tags.`finding.incomplete`")).to_have_text(
            ["unsafe"] * 2 + ["likely safe"] * 2
        )
        scores = column("tags.`scores.incomplete`").last
        expect(scores).to_have_text("90.25 against 90.25")
        expect(scores).to_be_in_viewport(ratio=0.9)  # though MLflow's assistant has opened
        page.set_viewport_size({"width": 2000, "height": 800})

        search = page.get_by_placeholder("metrics.rmse")
        search.fill("tags.kind = 'summary' and params.rate = '0.6'")
        search.press("Enter")
        expect(column("params.`rate`")).to_have_text(["0.6", "0.6"])
        expect(column("params.`label`")).to_have_text(["harmed", "steady"])
        search.blur()

        page.get_by_role("link", name="harmed: synthetic, 3 views, samples 0.6").click()
        verdict = page.locator("p", has_text="Learning from incomplete samples: unsafe.")
        expect(verdict).to_contain_text("-30.00 points")
        page.go_back()

        expect(page.get_by_role("link", name="synthetic, 3 views")).to_have_count(2)
        page.locator(".ag-header-select-all:visible input").check()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_role("row", name="method harmed steady")).to_be_visible()
        metrics = page.get_by_role("grid")
        expect(metrics.first).to_contain_text("acc_mean")
        expect(metrics.last).to_contain_text(re.compile(r"^0\.60\d*\s*0\.90"))
        page.go_back()

        follow(page, "Curves")
        chart = page.locator(".js-plotly-plot").first
        expect(chart.locator(".scatterlayer .point")).to_have_count(8)  # with complete-only
        lines = chart.evaluate("plot => plot.data.map(line => [...line.x, ...line.y])")
        # MLflow draws each line twice, once smoothed. Both must pass through the means.
        drawn = {tuple(round(value, 6) for value in line) for line in lines}
        assert drawn == {(20, 60, 0.8025, 0.6025), (20, 60, 0.9025, 0.9025)}

        report = page.get_by_role("link", name="Report (outdated)").evaluate("link => link.href")
        follow(page, "Files")
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="Sources").click()
        expect(frame.get_by_role("heading", name="Sources")).to_be_in_viewport()

        for width in (390, 768, 1440):
            page.set_viewport_size({"width": width, "height": 800})
            for address in (report, (workdir / "report" / "report.html").as_uri()):
                page.goto(address)
                expect(page.get_by_text("report is outdated")).to_have_count(int(address == report))
                expect(page.get_by_role("cell", name="60.20")).to_be_in_viewport(ratio=1)
                assert page.evaluate("document.documentElement.scrollWidth") == width
                page.get_by_role("link", name="Sources").click()
                expect(page.get_by_role("heading", name="Sources")).to_be_in_viewport()

        page.goto(f"http://127.0.0.1:{port}/mvbench")
        assert page.get_by_role("link", name="study").evaluate("link => link.href") == link


def test_a_busy_port_and_a_file_that_is_no_store_are_refused(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = cli("ui", "--port", taken.getsockname()[1])
    assert (busy.returncode, "Choose another --port" in busy.stderr) == (2, True)
    wrong = cli("ui", "--port", free_port(), "--tracking-uri", "sqlite:///toy.py")
    assert (wrong.returncode, "not a SQLite database" in wrong.stderr) == (2, True)
