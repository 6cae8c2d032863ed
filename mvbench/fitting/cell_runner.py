"""From a cell to its run: the draw, the fit and the scores. Every executor calls this."""

import pickle
import traceback
from bdb import BdbQuit
from collections.abc import Callable
from pathlib import Path

from mvbench.data.dataset import Dataset
from mvbench.data.draws import Draw, DrawSpec, draw
from mvbench.errors import Unsuitable
from mvbench.fitting.cell import Cell
from mvbench.fitting.diagnosis import FILE, diagnose
from mvbench.fitting.environment import environment
from mvbench.fitting.fit import Fit, fit_on_draw
from mvbench.fitting.sample_tables import sample_tables
from mvbench.fitting.scoring import best_of, missing_rates, partition_id, score
from mvbench.fitting.shared_work import SharedWork
from mvbench.methods.loading import LoadedMethods, PrivateImports
from mvbench.methods.resolving import ResolvedMethod
from mvbench.records import Run


class CellRunner:
    """What one process keeps between the cells of a command. `folder` is for shared work."""

    def __init__(self, dataset: Callable[[str], Dataset], folder: Path) -> None:
        self._dataset, self._folder = dataset, folder
        self._methods = LoadedMethods()
        # Consecutive cells mostly differ in their method alone.
        self._last_draw: tuple[str, DrawSpec, Draw] | None = None

    def prepare(self, cell: Cell) -> None:
        """The imports and the draw, which do not count towards a cell's time limit."""
        with self._methods.imports_for(cell.module, cell.method_identity).active():
            pickle.loads(cell.pickled_method).load_target()
        for metric in cell.metrics:
            metric.resolve()
        self._draw(cell)

    def run(self, cell: Cell) -> Run:
        """Whatever the method does ends in a run, not an exception."""
        drawn = self._draw(cell).keep(cell.views)
        fit = Fit(~drawn.held_out & (drawn.complete | (not cell.complete_only)))
        imports = self._methods.imports_for(cell.module, cell.method_identity)
        run, labels = Run("finished"), None
        try:
            self._fit(cell, drawn, imports, fit)
            run.oracle_choice = best_of(fit.labelings, drawn, cell.metrics[0])
            labels = fit.labelings[run.oracle_choice]
            scores = score(drawn, labels, cell.metrics)
            run.scores, run.reason = scores.values | fit.figures, scores.reason
            run.partition_id = partition_id(drawn, labels)
            if cell.diagnosed:
                diagnosis = diagnose(fit.estimator, fit.curves, drawn, fit.training, cell.metrics)
                run.traces = diagnosis.scores | {"consistency": diagnosis.consistency}
                run.files[FILE] = diagnosis.model_dump_json()
        except Unsuitable as error:
            run, labels = Run("skipped", str(error)), None
        except BdbQuit:
            raise KeyboardInterrupt from None
        except (Exception, SystemExit) as error:
            files = {"traceback.txt": traceback.format_exc()}
            run, labels = Run("failed", f"{type(error).__name__}: {error}", files=files), None
        run.curves = fit.curves
        run.scores |= missing_rates(drawn)
        run.files |= sample_tables(drawn, labels)
        run.environment, run.dependencies = environment(), imports.dependencies
        return run

    def _fit(self, cell: Cell, drawn: Draw, imports: PrivateImports, fit: Fit) -> None:
        with imports.active():
            n_known = None
            try:
                method: ResolvedMethod = pickle.loads(cell.pickled_method)
                method.load_target()
                n_known = len(imports.recorder.states)
                imports.recorder.note_named_files(method.texts)
                fit_on_draw(method, cell, drawn, SharedWork(self._folder, imports), fit)
            finally:
                if len(imports.recorder.states) != n_known:
                    self._methods.reserve(imports, cell.method_identity)

    def _draw(self, cell: Cell) -> Draw:
        if self._last_draw is None or self._last_draw[:2] != (cell.dataset_id, cell.draw):
            self._last_draw = None  # or two draws would be in memory at once
            drawn = draw(self._dataset(cell.dataset_id), cell.draw)
            self._last_draw = cell.dataset_id, cell.draw, drawn
        return self._last_draw[2]
