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

from mvbench.ui.summaries import log_summaries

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
            viewport={"width": 1500, "height": 800},
            service_workers="block",
            reduced_motion="reduce",
        )
        context.set_default_timeout(PATIENCE_MS)
        context.route(lambda url: not url.startswith(origin), lambda route: route.abort())
        # As for a returning visitor: MLflow's assistant does not open over the table.
        context.add_init_script(
            "localStorage['mlflow.assistant.fab.autoOpenedOnFirstLoad_v1'] = 'true'"
        )
        yield context.new_page()
        browser.close()


def follow(page, name):
    """Take a link of the description. A click would load the whole UI again, in a new tab."""
    page.get_by_role("link", name=name, exact=True).evaluate("link => location = link.href")


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_a_sceptic_finds_the_answer(fill, workdir):
    playwright = pytest.importorskip("playwright.sync_api")
    expect = playwright.expect
    expect.set_options(timeout=PATIENCE_MS)
    store = fill(safeness=True, repeats=5)
    (workdir / "report").mkdir()
    (workdir / "report" / "report.html").write_text("<h1>The attached report</h1>")
    log_summaries(store, store.read(), workdir / "report")
    port = free_port()

    with served(port) as link, browser_page(playwright, f"http://127.0.0.1:{port}/") as page:

        def column(key):
            return page.locator(f"[role=gridcell][col-id='{key}']")

        page.goto(link)
        expect(column("tags.`verdict.incomplete`")).to_have_text(["safe", "unsafe"] * 2)

        search = page.get_by_placeholder("metrics.rmse")
        search.fill("tags.kind = 'summary' and params.rate = '0.6'")
        search.press("Enter")
        expect(column("params.`rate`")).to_have_text(["0.6", "0.6"])
        expect(column("params.`label`")).to_have_text(["steady", "harmed"])
        search.blur()

        page.get_by_role("link", name="harmed: synthetic, 3 views, samples 0.6").click()
        verdict = page.locator("p", has_text="Learning from incomplete samples: unsafe.")
        expect(verdict).to_contain_text("-30.00 points")
        page.go_back()

        expect(page.get_by_role("link", name="synthetic, 3 views")).to_have_count(2)
        page.locator(".ag-header-select-all:visible input").check()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_role("row", name="method steady harmed")).to_be_visible()
        metrics = page.get_by_role("grid")
        expect(metrics.first).to_contain_text("acc_mean")
        expect(metrics.last).to_contain_text(re.compile(r"^0\.902\s*0\.602"))
        page.go_back()

        follow(page, "Curves")
        chart = page.locator(".js-plotly-plot").first
        expect(chart.locator(".scatterlayer .point")).to_have_count(4)
        lines = chart.evaluate("plot => plot.data.map(line => [...line.x, ...line.y])")
        # MLflow draws each line twice, once smoothed. Both must pass through the means.
        drawn = {tuple(round(value, 6) for value in line) for line in lines}
        assert drawn == {(20, 60, 0.802, 0.602), (20, 60, 0.902, 0.902)}

        follow(page, "Report")
        report = page.frame_locator("iframe").get_by_role("heading")
        expect(report).to_have_text("The attached report")


def test_a_busy_port_and_a_file_that_is_no_store_are_refused(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = cli("ui", "--port", taken.getsockname()[1])
    assert (busy.returncode, "Choose another --port" in busy.stderr) == (2, True)
    wrong = cli("ui", "--port", free_port(), "--tracking-uri", "sqlite:///toy.py")
    assert (wrong.returncode, "not a SQLite database" in wrong.stderr) == (2, True)
