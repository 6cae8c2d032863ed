"""From a cell to its run: the draw, the fit or search, and the scores. Every worker calls this."""

import io
import pickle
import platform
import re
import sys
import traceback
from bdb import BdbQuit
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np

from mvbench.cache.isolation import LoadedMethods, PrivateImports, metric_imports
from mvbench.data.dataset import Dataset
from mvbench.data.draws import Draw, DrawSpec, draw
from mvbench.errors import OverLimit, Unsuitable
from mvbench.fitting.costs import SharedWork, lasting_work
from mvbench.fitting.diagnosis import FILE, checked_embedding, diagnose
from mvbench.fitting.fit import Cell, Fit, fit_on_draw
from mvbench.fitting.scoring import (
    EMBEDDING,
    best_of,
    embedding_table,
    missing_rates,
    partition_id,
    sample_tables,
    score,
)
from mvbench.fitting.tuning import TrialFiles, TunedCell
from mvbench.methods.resolving import ResolvedMethod, cause
from mvbench.plugins.catalog import VERSION
from mvbench.records import Run, Scoring


class CellRunner:
    """What one process keeps between the cells of a command. `folder` is for shared work."""

    def __init__(self, dataset: Callable[[str], Dataset], folder: Path) -> None:
        self._dataset, self._folder = dataset, folder
        self._methods, self._metrics = LoadedMethods(), metric_imports()
        # Consecutive cells mostly differ in their method alone.
        self._last_draw: tuple[str, DrawSpec, Draw] | None = None

    def prepare(self, cell: Cell) -> None:
        """The imports and the draw, which do not count towards a cell's time limit."""
        with self._methods.imports_for(cell.module, cell.method_identity).active():
            method = _unpickled(cell)
            method.load_target()
        with self._metrics.active():
            for metric in (*cell.metrics, *([method.search.criterion] if method.search else ())):
                metric.resolve()
        if method.search:
            import_module("optuna")
        self._draw(cell)

    def run(self, cell: Cell) -> Run:
        """Whatever the method does ends in a run, not an exception."""
        drawn = self._draw(cell).keep(cell.views)
        fit = Fit(drawn.training(cell.complete_only))
        imports = self._methods.imports_for(cell.module, cell.method_identity)
        try:
            run, labels = self._fitted(cell, drawn, imports, fit)
            with self._metrics.active():
                if labels is not None:
                    _add_scores(run, labels, drawn, cell)
                if cell.diagnosed:
                    _add_diagnosis(run, fit, drawn, cell)
        except Unsuitable as error:
            run, labels = Run("skipped", str(error), isinstance(error, OverLimit)), None
        except BdbQuit:
            raise KeyboardInterrupt from None
        except (Exception, SystemExit) as error:
            files = {"traceback.txt": traceback.format_exc()}
            run, labels = Run("failed", cause(error, cell.module.package), files=files), None
        run.curves = run.curves or fit.curves
        run.scores |= missing_rates(drawn)
        run.files |= sample_tables(drawn, labels)
        run.environment, run.dependencies = environment(), imports.dependencies
        run.scoring = Scoring(definitions={}, loaded=self._metrics.dependencies)
        return run

    def _fitted(
        self, cell: Cell, drawn: Draw, imports: PrivateImports, fit: Fit
    ) -> tuple[Run, np.ndarray | None]:
        with self._loaded(cell, imports) as method:
            shared = SharedWork(self._folder / "shared", imports)
            if kept := lasting_work(method.arguments.get("memory"), imports):
                method, shared = method.with_arguments({"memory": None}), kept
            if method.search:
                files = TrialFiles(self._folder, cell.key)
                return TunedCell(method, method.search, cell, drawn, shared, files).run()
            fit_on_draw(method, cell, drawn, shared, fit)
            # Here, so that an oracle is fitted again when the metric of its choice is edited.
            choice = best_of(fit.labelings, drawn, cell.metrics[0])
        return Run("finished", scores=fit.figures, oracle_choice=choice), fit.labelings[choice]

    @contextmanager
    def _loaded(self, cell: Cell, imports: PrivateImports) -> Iterator[ResolvedMethod]:
        with imports.active():
            n_known = None
            try:
                method = _unpickled(cell)
                method.load_target()
                n_known = len(imports.recorder.states)
                imports.recorder.note_named_files(method.texts)
                yield method
            finally:
                if len(imports.recorder.states) != n_known:
                    self._methods.reserve(imports, cell.method_identity)

    def _draw(self, cell: Cell) -> Draw:
        if self._last_draw is None or self._last_draw[:2] != (cell.dataset_id, cell.draw):
            self._last_draw = None  # or two draws would be in memory at once
            drawn = draw(self._dataset(cell.dataset_id), cell.draw)
            self._last_draw = cell.dataset_id, cell.draw, drawn
        return self._last_draw[2]


class _Apart(pickle.Unpickler):
    """It builds a script's classes anew. cloudpickle would find the originals in this process, and
    rebind their methods to the private copies of the modules that they use."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if module.startswith("cloudpickle.") and name.startswith("_make_skeleton_"):
            return lambda *given: found(*given[:-2], None, given[-1])  # without its tracking id
        return found


def _unpickled(cell: Cell) -> ResolvedMethod:
    return _Apart(io.BytesIO(cell.pickled_method)).load()


def _add_scores(run: Run, labels: np.ndarray, drawn: Draw, cell: Cell) -> None:
    scores = score(drawn, labels, cell.metrics)
    run.scores = scores.values | run.scores
    run.reason = f"{run.reason} {scores.reason}".strip()
    run.met_limit |= scores.met_limit
    run.partition_id = partition_id(drawn, labels)


def _add_diagnosis(run: Run, fit: Fit, drawn: Draw, cell: Cell) -> None:
    embedding = None
    if fit.embedding is not None:
        embedding = checked_embedding(fit.embedding, int(fit.training.sum()))
        run.files[EMBEDDING] = embedding_table(drawn, fit.training, embedding)
    diagnosis = diagnose(fit.estimator, fit.curves, drawn, fit.training, cell.metrics, embedding)
    run.traces = diagnosis.scores | {"consistency": diagnosis.consistency}
    run.files[FILE] = diagnosis.model_dump_json()


NUMERICAL_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "faiss-cpu")
_PACKAGES = (*NUMERICAL_LIBRARIES, "mlflow")
_INSTRUCTIONS = {"avx2": "AVX2", "avx512f": "AVX-512", "avx512_bf16": "BF16", "amx_tile": "AMX"}


def environment() -> dict[str, str]:
    """What a cell ran on, since its time, and the rounding behind a few labels, depend on that."""
    return {"hardware": _hardware(), **_software()}


@cache
def _software() -> dict[str, str]:
    found = {f"version.{name}": d.version for name in _PACKAGES for d in distributions(name=name)}
    found = {"version.mvbench": VERSION} | found
    return found | {"version.python": platform.python_version(), "platform": platform.platform()}


def _hardware() -> str:
    """The processor, and the GPU if this process has used one."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        return f"{_processor()}; {torch.cuda.get_device_name()}"
    return _processor()


@cache
def _processor() -> str:
    """Virtual machines give one name to several generations; the instructions tell them apart."""
    with suppress(OSError):
        info = Path("/proc/cpuinfo").read_text()
        if name := re.search(r"^model name\s*:(.+)", info, re.MULTILINE):
            words = set(info.split())
            found = ", ".join(title for flag, title in _INSTRUCTIONS.items() if flag in words)
            return f"{name[1].strip()} ({found})" if found else name[1].strip()
    return platform.processor() or platform.machine()
