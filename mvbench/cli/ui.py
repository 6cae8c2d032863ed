"""`mvbench ui`."""

import os
import sys
from typing import Annotated

from typer import Option, Typer

from mvbench.cli.options import TrackingUri
from mvbench.cli.output import notice
from mvbench.errors import InputError

app = Typer()


@app.command()
def ui(
    port: Annotated[int, Option(min=1, max=65535)] = 5000,
    host: Annotated[
        str, Option(help="The UI has no login: others who reach it can edit.")
    ] = "127.0.0.1",
    tracking_uri: TrackingUri = None,
) -> None:
    """Serve MLflow's web interface on the store, until Ctrl-C."""
    from mvbench.tracking import location

    uri = location.tracking_uri(tracking_uri)
    if uri.startswith(("http://", "https://")):
        print(f"The store is a server with its own UI: open {location.redacted(uri)}")
        return
    location.require_created(uri)
    _check_free(host, port)
    notice(f"Open http://{host}:{port} in a browser. Ctrl-C stops the server.")
    # In the environment, credentials do not show in the list of processes.
    environment = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        **os.environ,
        "MLFLOW_BACKEND_STORE_URI": uri,
    }
    # Its background jobs serve features that mvbench does not use, at a process each.
    environment.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    options = ["--host", host, "--port", str(port), "--workers", "1"]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], environment)


def _check_free(host: str, port: int) -> None:
    import socket

    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InputError(
            f"Cannot serve on {host}:{port}: {error.strerror}. Choose another --port."
        ) from None
