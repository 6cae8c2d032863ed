"""A method in another environment or language, run as a command on a file of masked views."""

import hashlib
import json
import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.io import savemat

from mvbench import InputError, Method, Needs
from mvbench._toolkit.common import unheard
from mvbench.toolkit import (
    Seed,
    Views,
    check_choice,
    check_positive,
    check_scaling,
    draw_seeds,
    presence,
)
from mvbench_baselines.shared import tracer
from mvbench_baselines.shared.wrapping import integer_labels, last_output, run_program

_PLACEHOLDER = re.compile(r"\{(input|output|n_clusters|seed)\}")
_BYTES_PER_LABEL = 100


class Command(Method):
    """Write the views to a file, run a command without a shell, and read the labels it writes.

    The input holds the views (`view1`, `view2`, ... in .npz; the cell array `X` in .mat), `mask`,
    `n_clusters` and `seed`. The output is text: one whole number for each sample.

    command: a list of arguments, or one text that is split at spaces outside quotes. {input},
        {output}, {n_clusters} and {seed} are replaced. Without {input} and {output}, the two
        paths are added as the last arguments.
    format: "npz" or "mat".
    timeout: seconds, after which the command and the processes that it started are killed.
    files: further files or folders whose contents shape the labels. What a Python program
        loads counts already, and so does the code beside any other program.
    requires: the method's needs, as a table of the fields of `mvbench.Needs`.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 1

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        command: str | Sequence[str] = (),
        format: str = "npz",
        timeout: float | None = None,
        files: Sequence[str] = (),
        requires: Mapping[str, Any] | None = None,
        scaling: str = "none",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.command = command
        self.format = format
        self.timeout = timeout
        self.files = files
        self.requires = requires
        self.scaling = scaling

    @property
    def needs(self) -> Needs:  # type: ignore[override]
        return Needs(**(self.requires or {}))

    def check_params(self) -> None:
        check_choice(self, "format", ("npz", "mat"))
        check_scaling(self)
        if self.timeout is not None:
            check_positive(self, "timeout")
        if not shutil.which(program := self._arguments()[0]):
            raise InputError(f"There is no program '{program}' to run. Give its full path.")
        if not _is_list_of_text(self.files):
            raise InputError(f"files must be a list of paths, not {self.files!r}.")
        for path in self.files:
            if not Path(path).exists():
                raise InputError(f"There is no file or folder '{path}'. Correct it in files.")
        _check_requires(self.requires)

    def fingerprint(self) -> str:
        """Covers the program, the files that its arguments name, and `files`."""
        program, *arguments = self._arguments()
        paths = [Path(shutil.which(program) or program), *_named_files(arguments)]
        for path in map(Path, self.files):
            paths += _files_within(path) if path.is_dir() else [path]
        combined = hashlib.sha256()
        for path in paths:
            with suppress(PermissionError), path.open("rb") as file:  # a program may be run-only
                combined.update(hashlib.file_digest(file, "sha256").digest())
        return combined.hexdigest()

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = self.prepare(Xs)
        (seed,) = draw_seeds(self.random_state, 1)
        with tempfile.TemporaryDirectory(prefix="mvbench-", ignore_cleanup_errors=True) as folder:
            source, result = Path(folder, f"views.{self.format}"), Path(folder, "labels.txt")
            _write_views(source, views, self.n_clusters, seed)
            known = {"input": source, "output": result, "n_clusters": self.n_clusters, "seed": seed}
            arguments = [_PLACEHOLDER.sub(lambda m: str(known[m[1]]), a) for a in self._arguments()]
            # A file, not a pipe: a pipe stays open for as long as any descendant holds it.
            with tempfile.TemporaryFile() as log:
                try:
                    with self._recorded(Path(folder, "trace")) as environment:
                        run_program(arguments, self.timeout, log, environment)
                    self.labels_ = _read_labels(result, len(views[0]))
                except (RuntimeError, TimeoutError) as error:
                    raise type(error)(f"{error} {last_output(log)}") from None
        return self

    @contextmanager
    def _recorded(self, folder: Path) -> Iterator[dict[str, str]]:
        """The program's environment. What it loads joins the dependencies of the fit."""
        with unheard() as recorder:
            environment = dict(os.environ)
        if recorder is None:
            yield environment
            return
        program, *arguments = self._arguments()
        is_python = Path(program).name.startswith(("python", "pypy"))
        with unheard():
            folder.mkdir()
            shutil.copy(tracer.__file__, folder / "sitecustomize.py")
            recorder.note_named_files(map(str, _named_files(arguments)))
            for path in map(Path, self.files):
                recorder.note_named_files(
                    map(str, _files_within(path) if path.is_dir() else [path])
                )
            if not is_python:
                recorder.note_program(*_sources(program, arguments))
        paths = [str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]
        started = time.time()
        yield environment | {"PYTHONPATH": os.pathsep.join(paths)}
        with unheard():
            texts = (file.read_text() for file in folder.glob("*.trace"))
            # A process that was killed may have left half a line.
            events = [json.loads(line) for text in texts for line in text.split("\n")[:-1]]
            recorder.note_trace(events, started)
            children = [command for event, command, *_ in events if event == "child"]
            if children or (is_python and not events):  # as with -I, which ignores the tracer
                recorder.note_program(*_sources(program, [*arguments, *children]))

    def _arguments(self) -> list[str]:
        try:
            given = _split(self.command) if isinstance(self.command, str) else self.command
        except ValueError as error:
            raise InputError(f"The command cannot be split: {error}. Give it as a list.") from None
        if not (given and _is_list_of_text(given)):
            raise InputError(
                "command must name a program and its arguments, as in "
                f"--set 'command.command=python fit.py', not {self.command!r}."
            )
        arguments = [os.fspath(argument) for argument in given]
        used = {name for argument in arguments for name in _PLACEHOLDER.findall(argument)}
        if ("input" in used) != ("output" in used):
            raise InputError("The command must hold both {input} and {output}, or neither.")
        return arguments if "input" in used else [*arguments, "{input}", "{output}"]


def _split(command: str) -> list[str]:
    """At spaces outside quotes. A backslash escapes nothing, as it parts the folders on Windows."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    return list(words)


def _is_list_of_text(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(v, str | os.PathLike) for v in value)


def _check_requires(requires: object) -> None:
    names = [field.name for field in fields(Needs)]
    if requires is not None and not (
        isinstance(requires, Mapping)
        and all(name in names and isinstance(value, int) for name, value in requires.items())
    ):
        raise InputError(
            f"requires must be a table of whole numbers or booleans for {', '.join(names)}; "
            f"not {requires!r}."
        )


def _named_files(arguments: list[str]) -> Iterator[Path]:
    """Also those inside an argument: --config=a.yml, source('a.R'), or MATLAB's a(...) for a.m."""
    for argument in arguments:
        quoted = re.findall(r"""['"]([^'"]+)['"]""", argument)
        words = re.split(r"""[\s=,;()'"]+""", argument)
        whole = [argument, argument.partition("=")[2], *quoted]
        for text in dict.fromkeys([*whole, *words, *(f"{word}.m" for word in words)]):
            if os.path.isfile(text):  # noqa: PTH113  (Path.is_file raises for an over-long name)
                yield Path(text)


def _sources(program: str, arguments: list[str]) -> tuple[list[str], list[str]]:
    """The files that a command names, and the folders in which its other code is likely to be."""
    path = Path(shutil.which(program) or program)
    is_installed = path.is_absolute() and path.parent.name in ("bin", "Scripts")
    files = [*([] if is_installed else [path]), *_named_files(arguments)]
    words = (word for each in arguments for word in re.split(r"""[\s=,;()'"]+""", each))
    named = [word for word in words if word.strip("/\\") and os.path.isdir(word)]  # noqa: PTH112
    beside = [str(file.parent) for file in files] or ["."]
    return list(map(str, files)), list(dict.fromkeys([*beside, *named]))


def _files_within(folder: Path) -> list[Path]:
    """Without hidden files and Python's caches, which change while the code stays the same."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(
            part.startswith((".", "__pycache__")) for part in path.relative_to(folder).parts
        )
    ]


def _write_views(path: Path, views: Views, n_clusters: int, seed: int) -> None:
    shared: dict[str, Any] = {"mask": presence(views), "n_clusters": n_clusters, "seed": seed}
    if path.suffix == ".npz":
        shared |= {f"view{number}": X for number, X in enumerate(views, 1)}
        np.savez(path, **shared)
        return
    cells = np.empty((1, len(views)), object)
    for number, X in enumerate(views):
        cells[0, number] = X.astype(np.float64)
    # Doubles throughout: in MATLAB, arithmetic with an integer rounds its result.
    savemat(path, shared | {"X": cells, "n_clusters": float(n_clusters), "seed": float(seed)})


def _read_labels(path: Path, n_samples: int) -> np.ndarray:
    remedy = f"Write {n_samples} whole numbers to {{output}} as text, one for each sample."
    if not path.is_file():
        raise RuntimeError(f"The command wrote no labels. {remedy}")
    if path.stat().st_size > _BYTES_PER_LABEL * n_samples:
        raise RuntimeError(f"The command wrote {path.stat().st_size:,} bytes of labels. {remedy}")
    words = path.read_text("utf-8-sig", errors="replace").replace(",", " ").split()
    for word in words:
        if not _is_whole(word):
            raise RuntimeError(f"The command wrote {word[:20]!r} as a label. {remedy}")
    if len(words) != n_samples:
        raise RuntimeError(f"The command wrote {len(words)} labels. {remedy}")
    return integer_labels([float(word) for word in words])


def _is_whole(word: str) -> bool:
    try:
        return float(word).is_integer()
    except ValueError:
        return False
