"""The CPU time of `run` with and without shipped results, and of `import`, in new folders."""

import tempfile
from statistics import median

from benchmarks.speed.measuring import Options, Rows, process_seconds

RUN = "run dsimvc-table1 --dataset bdgp --rate 0.5 --repeats 5 --method cca"
COMMANDS = (f"{RUN} --no-shipped", f"{RUN} --shipped", "import dsimvc-table1")
N_ROUNDS = 3


def shipped(options: Options) -> Rows:
    rounds = [[_cpu_seconds(command) for command in COMMANDS] for _ in range(N_ROUNDS)]
    medians = [median(times) for times in zip(*rounds, strict=True)]
    for command, cpu in zip(COMMANDS, medians, strict=True):
        yield {
            "Command": f"`mvbench {command}`",
            "CPU s": f"{cpu:.1f}",
            "Ratio to the first": f"{cpu / medians[0]:.2f}",
        }


def _cpu_seconds(command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return process_seconds(["-m", "mvbench", *command.split()], folder)
