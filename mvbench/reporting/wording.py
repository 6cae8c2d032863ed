"""Figures, and the state of an experiment, in plain words."""

from collections.abc import Iterable

from mvbench.records import Results


def rounded(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def counted(number: float, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:g} {noun}s"


def listed(names: Iterable[str]) -> str:
    *first, last = list(dict.fromkeys(names)) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def p_value(p: float | None) -> str:
    return "-" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def progress(results: Results) -> list[str]:
    """What a reader must know about an experiment that is not finished."""
    if not results.series:
        return [f"The experiment '{results.name}' holds no runs of mvbench."]
    warnings, n_cells = [], len(results.planned)
    if n_waiting := results.n_waiting:
        warnings.append(
            f"The experiment is not finished: {n_waiting} of {n_cells} cells have not run yet."
        )
    if n_failed := results.n_failed:
        warnings.append(f"{n_failed} of {n_cells} cells failed or timed out.")
    return warnings + [f"{name} was not run. {why}" for name, why in results.unavailable.items()]
