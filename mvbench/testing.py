"""For a plugin's own tests."""

from typing import Any

from mvbench.authoring.conformance import method_under_test, run_checks

__all__ = ["check_method"]


def check_method(method: Any, /, **params: Any) -> None:
    """Run the checks of `mvbench check`, and raise AssertionError with those that fail.

    method: a registered name, "file.py:Class", a class or an estimator.
    params: its parameters, such as a short training schedule.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    results = run_checks(method_under_test(method, params, {}))
    if failures := [f"{r.check}: {r.message}" for r in results if r.status == "failed"]:
        raise AssertionError("\n".join(["The method failed these checks.", *failures]))
