"""Two pages that `mvbench ui` adds to MLflow's server, which has no place for them.

Its frame leaves a report too little of a small screen, and its own list of experiments leads to
the pages for language models.
"""

import os
from html import escape
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from mvbench.errors import InputError
from mvbench.storage.client import connect, store_errors, web_app
from mvbench.storage.runs import MlflowRuns
from mvbench.ui import attached_report
from mvbench.ui.views import INDEX, REPORT, first_address

# Whoever can write to the store chooses what a report holds.
_HEADERS = {
    "Content-Security-Policy": "sandbox allow-same-origin; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}


def create_app() -> Any:
    """The entry point `mlflow.app`."""
    app = web_app()
    # Before MLflow's own last route, which takes every path.
    app.router.routes[:0] = [Route(f"/{INDEX}", _index), Route(f"/{REPORT}/{{run:str}}", _report)]
    return app


def _index(request: Request) -> Response:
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
    uri, run_id = _store(), request.path_params["run"]
    try:
        with store_errors(uri):
            client = connect(uri)
            name = client.get_experiment(client.get_run(run_id).info.experiment_id).name
        html = MlflowRuns(name, uri, create=False).read_file(run_id, attached_report.FILE)
    except InputError:
        html = None
    if html is None:
        return PlainTextResponse("There is no such report. `mvbench report -o` attaches one.", 404)
    return HTMLResponse(html, headers=_HEADERS)


def _store() -> str:
    return os.environ["MLFLOW_BACKEND_STORE_URI"]
