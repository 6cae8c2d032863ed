"""python -m benchmarks.speed [PART]...: measure the parts, and print a Markdown table for each."""

import argparse
import os
from importlib import import_module
from pathlib import Path

from benchmarks.speed.measuring import Options
from mvbench import InputError
from mvbench.reporting.text import grid

PARTS = {
    "rates": "rates:rates",
    "dsimvc": "trainers:dsimvc",
    "dsimvc-fast": "trainers:dsimvc_fast",
    "dsmvc": "trainers:dsmvc",
    "deep": "baselines:deep",
    "anchors": "baselines:anchors",
    "step": "step:step",
    "pair": "pair:pair",
    "harness": "harness:harness",
    "first-cell": "first_cell:first_cell",
    "workers": "harness:workers",
    "help": "harness:help_time",
    "run": "commands:run",
    "results": "commands:results",
    "shipped": "shipped:shipped",
    "million": "million:million",
    "scale": "scale:scale",
    "growth": "growth:growth",
    "recall": "scale:recall",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default all")
    parser.add_argument(
        "--store",
        default=str(Path(__file__).with_name("mlflow.db")),
        help="keeps the cells of `dsimvc`, `dsimvc-fast`, `dsmvc` and `scale`, so that they resume",
    )
    parser.add_argument(
        "--stored",
        metavar="STORE",
        help="read the runs of `dsimvc`, `dsimvc-fast` and `dsmvc` from a store of this machine",
    )
    parser.add_argument(
        "--cells",
        type=int,
        default=1000,
        help="the number of trivial cells in `harness` and `workers`",
    )
    parser.add_argument(
        "--against", metavar="CHECKOUT", help="another checkout, with which `run` is compared"
    )
    arguments = parser.parse_args()
    for part in set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part '{part}'. Choose from {', '.join(PARTS)}.")
    if arguments.cells < 40:
        parser.error("--cells must be 40 or more.")

    # The numerical libraries read these variables when they load.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    options = Options(arguments.store, arguments.stored, arguments.cells, arguments.against)
    for part in arguments.parts or [part for part in PARTS if part != "run" or options.against]:
        module, _, function = PARTS[part].partition(":")
        try:
            rows = list(getattr(import_module(f"benchmarks.speed.{module}"), function)(options))
        except InputError as error:
            parser.exit(2, f"{part}: {error}\n")
        table = grid(list(rows[0]), (row.values() for row in rows))
        print(f"## {part}\n\n{table}\n", flush=True)


if __name__ == "__main__":
    main()
