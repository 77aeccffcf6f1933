"""The errors of tools that the SDK turns into text for the model. The debugger shows them as failures all the same."""

from contextvars import ContextVar

from agents.tool import FunctionTool

from agent_hook import kit
from agent_hook.kit import values

_watch: ContextVar["RaisingHandledErrors | None"] = ContextVar("agdbg_handled_errors", default=None)


def note_handled(tool: object, error: object) -> None:
    """The tool raised this, and the SDK is turning it into text for the model."""
    watch = _watch.get()
    # A tool may invoke another one itself, and go on when that fails.
    if watch is not None and isinstance(error, Exception) and getattr(tool, "name", None) == watch.name:
        watch.error = error


class RaisingHandledErrors:
    """If the tool fails inside this block and the SDK handles that, the error is raised on the way out."""

    def __init__(self, tool: FunctionTool) -> None:
        self.name = tool.name
        self.error: Exception | None = None

    def __enter__(self) -> None:
        self._outer = _watch.get()
        _watch.set(self)

    def __exit__(self, cls: object, raised: BaseException | None, traceback: object) -> None:
        _watch.set(self._outer)
        error, self.error = self.error, None
        if raised is None and error is not None:
            raise error


class ReplayedError:
    """A tool's recorded error. If the SDK handled it, the program never sees it, and one of the same name will do."""

    def __init__(self) -> None:
        self.error: Exception | None = None
        self._refusal: kit.Refused | None = None

    def errors(self) -> kit.Errors:
        return kit.Errors(values.describe_error, self._restore)

    def _restore(self, failure: values.Failure, described: values.Json) -> Exception:
        try:
            error = values.revive_error(failure, described)
        except kit.Refused as refusal:
            error, self._refusal = type(failure.type, (Exception,), {})(failure.message), refusal
        self.error = error
        return error

    def require_exact(self) -> None:
        """For an error that does reach the program."""
        if self._refusal is not None:
            raise self._refusal
