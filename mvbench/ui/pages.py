"""`mvbench ui`: MLflow's web server as a child process, and two pages that are added to it.

MLflow's frame leaves a report too little of a small screen, and its own list of experiments leads
to the pages for language models.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from typing import Any

import psutil
import requests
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
from mvbench.ui.views import INDEX, REPORT, REPORT_FILE, first_address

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


def first_pages(port: int) -> dict[str, str]:
    """Where to start in each of our experiments, by name, the most recent ten."""
    query = {"max_results": 100, "order_by": ["last_update_time DESC"]}
    with requests.Session() as session:
        session.trust_env = False  # a proxy has no business with this machine's own port
        try:
            address = f"http://{HOST}:{port}/api/2.0/mlflow/experiments/search"
            experiments = session.post(address, json=query, timeout=60).json()["experiments"]
        except (requests.RequestException, KeyError):
            return {}
    pages: dict[str, str] = {}
    for experiment in experiments:
        tags = [tag["key"] for tag in experiment.get("tags", ())]
        if len(pages) < 10 and (page := first_address(experiment["experiment_id"], tags)):
            pages[experiment["name"]] = f"http://{HOST}:{port}/{page}"
    return pages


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


# Whoever can write to the store chooses what a report holds.
_HEADERS = {
    "Content-Security-Policy": "sandbox allow-same-origin; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}


def create_app() -> Any:
    """The entry point `mlflow.app`."""
    from mvbench.storage.runs import web_app

    app = web_app()
    # Before MLflow's own last route, which takes every path.
    app.router.routes[:0] = [Route(f"/{INDEX}", _index), Route(f"/{REPORT}/{{run:str}}", _report)]
    return app


def _index(request: Request) -> Response:
    from mvbench.storage.runs import connect

    experiments = connect(_store()).search_experiments(order_by=["last_update_time DESC"])
    items = [
        f'<li><a href="/{escape(address)}">{escape(each.name)}</a></li>'
        for each in experiments
        if (address := first_address(each.experiment_id, each.tags))
    ]
    return HTMLResponse(
        '<!doctype html><meta name="viewport" content="width=device-width"><title>mvbench</title>'
        '<body style="font: 16px/1.8 system-ui, sans-serif; margin: 2rem"><h1>Experiments</h1>'
        f"<ul>{''.join(items) or 'There are none yet.'}</ul>"
    )


def _report(request: Request) -> Response:
    from mvbench.storage.runs import MlflowRuns, connect, store_errors

    uri, run_id = _store(), request.path_params["run"]
    try:
        with store_errors(uri):
            client = connect(uri)
            name = client.get_experiment(client.get_run(run_id).info.experiment_id).name
        html = MlflowRuns(name, uri, create=False).read_file(run_id, REPORT_FILE)
    except InputError:
        html = None
    if html is None:
        return PlainTextResponse("There is no such report. `mvbench report -o` attaches one.", 404)
    return HTMLResponse(html, headers=_HEADERS)


def _store() -> str:
    return os.environ["MLFLOW_BACKEND_STORE_URI"]
