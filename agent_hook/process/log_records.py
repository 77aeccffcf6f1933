"""Records the program's `logging` records, and what ends its threads, under the call that made them.

It wraps `Logger.callHandlers`, because a handler of ours would disable `basicConfig`.
"""

import functools
import logging
import threading

from agent_hook.capture.scalars import safe_text
from agent_hook.engine import hosting
from agent_hook.engine.position import current_call
from agent_hook.protocol.events import Log
from agent_hook.shield import fails_open

least_levels: dict[str, int] = {}
"""For a framework that logs everything for its own use: its top logger's name, and the level worth recording."""


@functools.cache
def install() -> None:
    # A handler of our own would turn `basicConfig` into a no-op and silence the last-resort handler.
    call_handlers = logging.Logger.callHandlers

    @functools.wraps(call_handlers)
    def call_handlers_and_record(logger: logging.Logger, record: logging.LogRecord) -> None:
        try:
            call_handlers(logger, record)
        finally:  # Afterwards, so that the message is formatted once and the program's own filters have seen it.
            _record(record)

    logging.Logger.callHandlers = call_handlers_and_record  # type: ignore[method-assign, assignment]
    except_hook = threading.excepthook

    @functools.wraps(except_hook)
    def record_and_report(death: threading.ExceptHookArgs) -> None:
        _record_death(death)
        except_hook(death)

    threading.excepthook = record_and_report


@fails_open
def _record_death(death: threading.ExceptHookArgs) -> None:
    if isinstance(error := death.exc_value, Exception):
        details = type(error), error, death.exc_traceback
        _record(logging.LogRecord("threading", logging.ERROR, "", 0, "Exception in a thread", None, details))


@fails_open
def _record(record: logging.LogRecord) -> None:
    session = hosting.started
    if session is None or record.levelno < least_levels.get(record.name.partition(".")[0], 0):
        return
    # Python reports the end of a thread or a task outside of the call that started it.
    is_an_ending = record.name in ("threading", "asyncio") and record.exc_info
    if not (is_an_ending or session.open_runs or current_call.get()):
        return
    from agent_hook.capture.failures import capture_failure
    from agent_hook.engine import placing

    call = placing.open_call(session) or placing.open_implicit_run(session)
    if call is None and not is_an_ending:
        return
    try:
        message = getattr(record, "message", None) or record.getMessage()
    except (TypeError, ValueError, KeyError):  # The program's own slip, which `logging` reports itself.
        message = str(record.msg)
    error = record.exc_info[1] if isinstance(record.exc_info, tuple) else None
    given = (record.msg, *record.args) if isinstance(record.args, tuple) else ()
    error = error or next((each for each in given if issubclass(type(each), Exception)), None)  # type: ignore[assignment]
    event = Log(
        call=call.id if call else None,
        level=safe_text(record.levelname),
        logger=safe_text(record.name),
        message=safe_text(message),
        error=None if error is None else capture_failure(error),
    )
    session.journal.write(event)
