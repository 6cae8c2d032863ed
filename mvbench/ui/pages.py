"""`mvbench ui`: MLflow's web server as a child process, and the pages that are added to it.

These are a list of the experiments, and each one's report, written from the store on every visit.
MLflow's own page gets a script that keeps a saved view through Reload and Back.
"""

import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import psutil
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from mvbench.errors import InputError
from mvbench.storage.location import (
    check_is_sqlite,
    redacted,
    relocate_artifacts,
    require_created,
    sqlite_path,
)
from mvbench.ui.views import INDEX, view_links

if TYPE_CHECKING:
    from mvbench.records import Results
    from mvbench.reporting.document import Table

HOST = "127.0.0.1"  # the UI has no login, and whoever reaches it can delete runs

_USUAL_PORTS = range(5000, 5100)

_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # a list of language models, which it would download
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # a process for each feature, and none is used
}


@contextmanager
def started(uri: str, port: int) -> Iterator[subprocess.Popen[bytes]]:
    """The server's process, once it answers. Leaving the block stops it."""
    require_created(uri)
    if (path := sqlite_path(uri)) is not None:
        check_is_sqlite(path)
        with suppress(InputError):  # a store that cannot be written can still be shown
            relocate_artifacts(uri)
    _check_free(port)
    options = ["--host", HOST, "--port", str(port), "--workers", "1", "--app-name", "mvbench"]
    # In the environment, credentials do not show in the list of processes.
    environment = {**os.environ, **_ENVIRONMENT, "MLFLOW_BACKEND_STORE_URI": uri}
    environment["PATH"] = _path_without_docker()
    with tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "server", *options],
            env=environment,
            stdout=log,
            stderr=log,
        )
        try:
            while not _answers(port):
                if process.poll() is not None:
                    from mvbench.storage.runs import connect

                    connect(uri)  # which knows the usual causes, and raises
                    log.seek(0)
                    raise InputError(
                        redacted(f"Cannot serve the store {uri}: {_cause(log.read())}")
                    )
                time.sleep(0.2)
            yield process
        finally:
            _stop(process)


def free_port() -> int:
    """On macOS, AirPlay has the first."""
    return next((port for port in _USUAL_PORTS if not _obstacle(port)), _USUAL_PORTS[0])


def home_page(port: int) -> str:
    return f"http://{HOST}:{port}/{INDEX}"


def experiments(uri: str) -> list[Any]:
    """MLflow's records of those that mvbench wrote, the most recent first."""
    from mvbench.storage.encoding import FORMAT
    from mvbench.storage.runs import experiments_with

    return experiments_with(uri, FORMAT)


def _path_without_docker() -> str:
    """Where MLflow finds that program, it calls on Docker at start-up to remove old containers."""
    folders = os.get_exec_path()
    return os.pathsep.join(path for path in folders if not shutil.which("docker", path=path))


def _check_free(port: int) -> None:
    if cause := _obstacle(port):
        raise InputError(f"Cannot serve on {HOST}:{port}: {cause}. Choose another --port.")


def _obstacle(port: int) -> str:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        return os.strerror(error.errno or 0)
    # macOS grants one address of a port on which another program has them all.
    return "Another program answers there" if _answers(port) else ""


def _answers(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex((HOST, port)) == 0


def _cause(log: str) -> str:
    """The last line that names an error, or else the last line."""
    lines = log.strip().splitlines() or ["MLflow gave no reason."]
    errors = [line for line in lines if line.partition(":")[0].endswith(("Error", "Exception"))]
    return (errors or lines)[-1]


def _stop(process: subprocess.Popen[bytes]) -> None:
    """MLflow serves from a child of its own, which must not outlive it."""
    if process.poll() is not None:
        return
    family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    for member in family:
        with suppress(psutil.Error):
            member.terminate()
    for member in psutil.wait_procs(family, timeout=10)[1]:
        with suppress(psutil.Error):
            member.kill()
    process.wait()


# A run's page would list our own bookkeeping among its tags, JSON and all.
_STYLE = '<style>[data-component-type=tag][title^="mvbench."] { display: none }</style>'


def create_app() -> Any:
    """The entry point `mlflow.app`."""
    from mvbench.storage.runs import web_app

    app, page = web_app()
    script = files("mvbench.ui").joinpath("keep_view.js").read_text("utf-8")
    page = page.replace("</head>", f"<script>{script}</script>{_STYLE}</head>", 1)
    # Before MLflow's own last route, which takes every path.
    app.router.routes[:0] = [
        Route("/", lambda _: HTMLResponse(page)),
        Route(f"/{INDEX}", _index),
        Route(f"/{INDEX}/{{experiment}}", _report),
    ]
    return app


def _index(request: Request) -> Response:
    items = []
    for each in experiments(_store()):
        links = {"Report": f"{INDEX}/{each.experiment_id}"}
        links |= view_links(each.experiment_id, each.tags)
        anchors = (f'<a href="/{escape(address)}">{name}</a>' for name, address in links.items())
        items.append(f"<li><b>{escape(each.name)}</b>: {' | '.join(anchors)}</li>")
    return HTMLResponse(
        '<!doctype html><meta name="viewport" content="width=device-width"><title>mvbench</title>'
        '<meta name="color-scheme" content="light dark">'
        '<body style="font: 16px/1.8 system-ui, sans-serif; margin: 2rem"><h1>Experiments</h1>'
        f"<ul>{''.join(items) or 'There are none yet.'}</ul>"
    )


def _report(request: Request) -> Response:
    uri, number = _store(), request.path_params["experiment"]
    try:
        found = next((each for each in experiments(uri) if each.experiment_id == number), None)
        if found is None:
            return PlainTextResponse("There is no such experiment.", 404)
        drawn, views = "figures" in request.query_params, view_links(number, found.tags)
        links = {} if drawn else {"Figures": "?figures#figures"}
        links |= {f"{name} in MLflow": f"/{address}" for name, address in views.items()}
        links["All experiments"] = f"/{INDEX}"
        # As for a command: a process that lived on would judge rows by code that it saw earlier.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            return HTMLResponse(fresh.submit(live_report, found.name, uri, links, drawn).result())
    except InputError as error:
        return PlainTextResponse(str(error), 500)


def live_report(name: str, uri: str, links: dict[str, str], drawn: bool) -> str:
    """The figures are drawn only on request, as they take most of the time."""
    from mvbench.analysis.rows import as_shown
    from mvbench.reporting.report import report_document
    from mvbench.reporting.writers import html
    from mvbench.storage.store import Store

    store = Store(name, uri)
    results = as_shown(store.checked(store.read()))
    document = report_document(results)
    document.sections, document.links = {"At a glance": [_at_a_glance(results)]}, links
    if not drawn:
        document.draw = lambda: iter(())
    return html(document)


def _at_a_glance(results: "Results") -> "Table":
    from mvbench.reporting.document import BLANK, Item, Table
    from mvbench.ui.summaries import best_first, why_unranked

    header = ["setting", "best", "its mean, on all samples", "not shown to be worse", "not ranked"]
    table = Table("The best method of each setting", header, len(header), blocks=[[]])
    table.legend = "The tables below give every score, and the reasons for their marks."
    settings = best_first(results)
    titles = Counter(scores[0].setting.title for scores in settings)
    for scores in settings:
        setting = scores[0].setting
        more = f"{', '.join(setting.view_names)}; hold-out {setting.holdout:g}; seed {setting.seed}"
        names = {
            id(s): s.method.title + (" (outdated)" if s.series.warnings else "") for s in scores
        }
        best = [s for s in scores if s.standing == "best"]
        texts = [
            setting.title + (f" ({more})" if titles[setting.title] > 1 else ""),
            ", ".join(names[id(s)] for s in best) or "none is marked",
            "".join(f"{s.metric} {s.unit.mean_and_std(s.mean, s.std)}" for s in best[:1]),
            ", ".join(names[id(s)] for s in scores if s.standing in ("tied", "untested")),
            "; ".join(
                f"{names[id(s)]}: {why_unranked(s)}" for s in scores if s.standing == "unranked"
            ),
        ]
        row = [Item(text or BLANK) for text in texts]
        row[1] = Item(texts[1], "best" if best else "aside")
        table.blocks[0].append(row)
    return table


def _store() -> str:
    return os.environ["MLFLOW_BACKEND_STORE_URI"]
