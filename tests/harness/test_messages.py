"""The wording of the help, and of the counts and times that a run prints."""

import io

import pytest
import typer
from rich.console import Console

import mvbench
from benchmarks.results import reference
from mvbench.cli import Format
from mvbench.cli.main import app
from mvbench.cli.running import _print_preview
from mvbench.clustering import default_method
from mvbench.experiment.spec import Experiment
from mvbench.readers.reading import DEFAULT_MAX_MB
from mvbench.ui.progress import ConsoleProgress, rough_duration

COMMANDS = typer.main.get_command(app).commands
RUN = ["run", "--dataset", "synthetic", "--debug"]


def help_of(command, parameter):
    return next(each.help for each in COMMANDS[command].params if each.name == parameter)


def test_every_option_has_help_and_a_flag_in_lower_case():
    """Typer takes a metavar that spells the parameter's name for the flag, as in `--RATE`."""
    for name, command in COMMANDS.items():
        for parameter in command.params:
            assert parameter.help, (name, parameter.name)
            assert all(flag.islower() for flag in parameter.opts if flag.startswith("-"))


def test_no_summary_is_cut_off_in_the_list_of_commands(cli):
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]


def test_the_help_gives_the_real_defaults():
    for key in ("repeats", "seed", "margin", "holdout"):
        assert f"Default: {getattr(Experiment(), key):g}" in help_of("run", key)
    assert f"or else {DEFAULT_MAX_MB}." in help_of("run", "max_mb")
    assert f"Default: {default_method()}." in help_of("cluster", "method")


def test_the_reference_shows_no_python_types_and_no_class_among_the_functions():
    for noise in ("list[", " str`", " int`", " float`"):
        assert noise not in reference.commands()
    assert "### Dataset" not in reference.functions()


@pytest.mark.parametrize(("count", "s"), [(1, ""), (2, "s")])
def test_the_counts_before_a_run_agree_with_their_nouns(count, s):
    printed = io.StringIO()
    ConsoleProgress(Console(file=printed)).scheduled("mine", count, 3, count, count)
    shipped, refitted, to_run = printed.getvalue().splitlines()
    assert shipped == f"mine: {count} row{s} of shipped results added."
    assert refitted.endswith(f"Fitting {count} cell{s} again.")
    assert to_run == f"mine: {count} cell{s} to run, 3 cached."


@pytest.mark.parametrize(("count", "cells", "them"), [(1, "1 cell", "it"), (2, "2 cells", "them")])
def test_failed_cells_are_counted(cli, count, cells, them):
    printed = cli(*RUN, "--method", "toy.py:Raises", "--repeats", count).stderr
    assert f"{cells} failed or timed out; the same command tries {them} again." in printed


def test_one_cell_that_has_not_run(cli, workdir):
    (workdir / "stops.py").write_text(
        "class Stops:\n"
        "    def __init__(self, n_clusters, random_state): pass\n"
        "    def fit(self, Xs): raise KeyboardInterrupt\n"
    )
    assert cli(*RUN, "--method", "stops.py:Stops", "--repeats", 1).returncode == 130
    assert "1 planned cell has not run yet." in cli("results", "default").stderr


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0, "under a second"), (0.9, "under a second"), (1, "about 0:00:01"), (90.4, "about 0:01:30")],
)
def test_a_short_time_is_not_rounded_to_nothing(seconds, words):
    assert rough_duration(seconds) == words


@pytest.mark.parametrize(
    ("estimates", "ending"),
    [
        ([None], "1 cell to run, 0 cached."),
        ([0.1], "CPU time, estimated from earlier runs: under a second."),
        ([60, None], "CPU time for 1 of them, estimated from earlier runs: about 0:01:00."),
    ],
)
def test_a_dry_run_ends_with_its_estimate(capsys, estimates, ending):
    cell = dict.fromkeys(["dataset", "protocol", "rate", "label", "variant"])
    cell |= {"view_names": ["a"], "cached": False}
    _print_preview([cell | {"estimated_cpu_seconds": each} for each in estimates], Format.table)
    assert capsys.readouterr().out.splitlines()[-1] == ending


def test_the_citation_of_cca_names_the_paper_of_its_bibtex():
    cca = mvbench.available("methods").set_index("name").loc["cca"]
    for part in ("Kettenring", "Biometrika", "1971"):
        assert part in cca.citation
        assert part in cca.bibtex
