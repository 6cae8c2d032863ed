"""The entry point: the commands, and how each kind of ending becomes an exit status."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from mvbench.cli import authoring, clustering, reading, running
from mvbench.errors import InputError, RunStopped

app = typer.Typer(
    help="A fair benchmark for multi-view clustering with missing views. "
    "Start with: mvbench run quickstart",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _module in (running, reading, clustering, authoring):
    app.add_typer(_module.app)


def _print_version(asked: bool) -> None:
    if asked:
        from mvbench.plugins.catalog import VERSION

        print(f"mvbench {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(20_000)  # at 700, collections take a fifth of the time that imports take
    atexit.register(gc.freeze)  # or Python searches all that was loaded for garbage as it ends
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # wind down as on Ctrl-C
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # A terminal without ± still gets its table. What goes to a file or a pipe is data.
            is_data = stream is sys.stdout and not stream.isatty()
            stream.reconfigure(encoding="utf-8" if is_data else None, errors="replace")
    try:
        app(prog_name="mvbench")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except RunStopped as error:
        print(f"Error: {error} The same command finishes the rest.", file=sys.stderr)
        sys.exit(1)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
