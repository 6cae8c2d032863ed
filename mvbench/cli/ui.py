"""`mvbench ui`."""

from typing import Annotated

from typer import Exit, Option, Typer

from mvbench.cli.options import TrackingUri
from mvbench.cli.output import notice

app = Typer()


@app.command()
def ui(
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Default: the first free one from 5000.")
    ] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Serve MLflow's web interface on the store, to this machine only, until Ctrl-C."""
    from mvbench.storage import location
    from mvbench.ui import server

    uri = location.tracking_uri(tracking_uri)
    if uri.startswith(("http://", "https://")):
        print(f"The store is a server with its own UI: open {location.redacted(uri)}")
        return
    port = port or server.free_port()
    try:
        with server.started(uri, port) as process:
            for name, page in server.first_pages(port).items():
                print(f"{name}: {page}")
            print(f"All experiments: {server.home_page(port)}", flush=True)
            notice("Open one of these in a browser. Ctrl-C stops the server.")
            process.wait()
    except KeyboardInterrupt:
        return
    notice("MLflow's server has stopped.")
    raise Exit(1)
