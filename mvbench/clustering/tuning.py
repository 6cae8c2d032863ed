"""Parameters for a user's own data, chosen without labels."""

from typing import Any

import joblib
import numpy as np

from mvbench.data.views import Views
from mvbench.fitting.fit import fit_alone
from mvbench.fitting.search import Criterion, best_trial, search, shortfall
from mvbench.fitting.trials import Trial, failed_trial
from mvbench.methods.resolving import ResolvedMethod, Search
from mvbench.methods.trial_cache import sharing_work


def choose_params(
    method: ResolvedMethod, how: Search, Xs: Views, n_clusters: int, seed: int
) -> tuple[dict[str, Any], str]:
    """The best trial's parameters, which are none for the defaults, and a note on failures."""
    tuning, higher = how.tuning, how.criterion.higher_is_better
    criterion = Criterion(how.criterion, Xs, np.ones(len(Xs[0]), bool), n_clusters)

    def attempt(params: dict[str, Any]) -> Trial:
        try:
            labels, _ = fit_alone(method.with_arguments(params), Xs, n_clusters, seed, memory)
        except Exception as error:
            return failed_trial(error, params, method.module.package)
        criterion.judge(trial := Trial(params), labels)
        return trial

    with sharing_work() as folder:
        memory = joblib.Memory(folder, verbose=0)
        trials = search(tuning, method.record.params, higher, seed, attempt)
    return best_trial(trials, higher).params, shortfall(trials)
