"""`py`: runs the user's Python in a frame of the program, on the thread that is held."""

import ast
import functools
import inspect
from collections.abc import Awaitable
from types import CodeType, FrameType
from typing import Any

from agent_hook.capture.failures import capture_failure
from agent_hook.capture.walk import capture_named
from agent_hook.control.mailbox import current_task
from agent_hook.engine import frames, recording, specs
from agent_hook.engine.calls import ActiveRun, Host
from agent_hook.engine.flow import Flow, Invoke
from agent_hook.engine.known_secrets import KnownSecrets
from agent_hook.engine.position import current_branch, inside
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack
from agent_hook.protocol.values import ABSENT

_FILENAME = "<py>"


class _RunByHand(ActiveRun):
    """Calls that the code makes have no stop points, as under `call`. The run is recorded only if there are any."""

    @functools.cached_property
    def id(self) -> int:  # type: ignore[override]
        self.id = 0
        recording.begin(self)
        return self.id


class Python:
    def __init__(self, source: str) -> None:
        try:
            tree = ast.parse(source.strip(), _FILENAME)
            self._names_used = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}
            last = tree.body[-1] if tree.body else None
            self._result = last.value if isinstance(last, ast.Expr) else None
            tree.body = tree.body[: -1 if self._result else None]
            self._statements = _compile(tree, "exec")
            self._expression = _compile(
                ast.Expression(self._result or ast.Constant(None, lineno=1, col_offset=0)), "eval"
            )
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise Refused(f"that is not Python: {getattr(error, 'msg', error)}") from None
        self.awaits = _awaits(self._statements) or _awaits(self._expression)

    def run(self, session: Host, frame: FrameType, scratch: dict[str, Any]) -> Flow[Ack]:
        """Names that are neither the frame's nor its module's are kept in `scratch`."""
        # One namespace, because a lambda or a generator expression would not see separate locals.
        before = {**scratch, **frame.f_globals, **frame.f_locals}
        names = dict(before)
        near = {*self._names_used, *frame.f_locals, *scratch}
        secrets = KnownSecrets({name: each for name, each in before.items() if name in near or type(each) is str})
        run = _RunByHand(session, specs.Run("by hand"), None, current_branch(session.journal.seq), apart=True)
        try:
            with inside(run):
                for code in (self._statements, self._expression):
                    value = eval(code, names)
                    if _awaits(code):
                        value = (yield Invoke(functools.partial(_unless_cancelled, value))).unwrap()
        except (Exception, SystemExit) as error:
            failure = capture_failure(error, with_traceback=False)
            return Ack(ok=False, message=f"{failure.type}: {secrets.hidden_in_text(failure.message)}")
        finally:
            changed = {name: each for name, each in names.items() if each is not before.get(name, ABSENT)}
            said = _write_back(frame, changed, scratch)
            if "id" in vars(run):
                recording.end(run)
        result = secrets.hidden_in(capture_named(self._name(), value))
        return Ack(message=said, data={"result": result} if self._result else {})

    def _name(self) -> str:
        """What the result is called where it comes from, by which a credential is known."""
        match self._result:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
                return name
            case ast.Call(args=[ast.Constant(value=str(name)), *_]):
                return name
        return ""


def _compile(tree: ast.Module | ast.Expression, mode: str) -> CodeType:
    code: CodeType = compile(tree, _FILENAME, mode, flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


def _awaits(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_COROUTINE)


async def _unless_cancelled(pending: Awaitable[Any]) -> Any:
    """Awaiting a future that was cancelled must not cancel the held task."""
    import asyncio

    try:
        return await pending
    except asyncio.CancelledError:
        if current_task().cancelling():
            raise
        raise RuntimeError("what it awaited was cancelled") from None


def _write_back(frame: FrameType, changed: dict[str, Any], scratch: dict[str, Any]) -> str:
    code, said = frame.f_code, []
    own = {*frame.f_locals, *code.co_varnames, *code.co_cellvars}
    for name, value in changed.items():
        if name in own:
            frames.assign(frame, {name: value})
            said.append(f"set {name}")
        elif name in frame.f_globals:
            frame.f_globals[name] = value
            said.append(f"set the global {name}")
        elif name != "__builtins__":
            scratch[name] = value
            said.append(f"{name} is kept for `py` at this hold")
    return "; ".join(said)
