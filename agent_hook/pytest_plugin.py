"""Ends the implicit run with each pytest test, and records its outcome. pytest loads this through an entry point."""

from typing import Any

from agent_hook.engine import hosting
from agent_hook.process import switch

_failure: BaseException | None = None
_outcome = "passed", ""


def pytest_runtest_makereport(call: Any) -> None:
    global _failure
    if switch.is_on and call.excinfo is not None and isinstance(call.excinfo.value, Exception):
        _failure = call.excinfo.value


def pytest_runtest_logreport(report: Any) -> None:
    """It hears of the set-up, the test itself and the tear-down. The first failure counts."""
    global _outcome
    if not switch.is_on or _outcome[0] == "failed":
        return
    if hasattr(report, "wasxfail"):
        _outcome = "xpassed" if report.passed else "xfailed", ""
    elif not report.passed:
        crash = getattr(report.longrepr, "reprcrash", None)
        _outcome = report.outcome, getattr(crash, "message", "")


def pytest_runtest_logfinish(nodeid: str) -> None:
    global _failure, _outcome
    failure, outcome, _failure, _outcome = _failure, _outcome, None, ("passed", "")
    if hosting.started is not None:
        from agent_hook.engine.placing import end_implicit_runs
        from agent_hook.engine.recording import end_test

        end_implicit_runs(hosting.started, failure)
        end_test(hosting.started, nodeid, *outcome)
