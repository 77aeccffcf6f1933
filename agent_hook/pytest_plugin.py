"""Ends the implicit run with each pytest test. pytest loads this through an entry point."""

from typing import Any

from agent_hook.engine import hosting
from agent_hook.process import switch

_failure: BaseException | None = None


def pytest_runtest_makereport(call: Any) -> None:
    global _failure
    if switch.is_on and call.excinfo is not None and isinstance(call.excinfo.value, Exception):
        _failure = call.excinfo.value


def pytest_runtest_logfinish() -> None:
    global _failure
    failure, _failure = _failure, None
    if hosting.started is not None:
        from agent_hook.engine.recording import end_implicit_runs

        end_implicit_runs(hosting.started, failure)
