"""`py`: runs the user's Python in a frame of the program, on the thread that is held."""

import ast
import functools
from types import FrameType
from typing import Any

from agent_hook.capture.failures import capture_failure
from agent_hook.capture.walk import capture_named
from agent_hook.engine import frames, recording, specs
from agent_hook.engine.calls import ActiveRun, Host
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
            last = tree.body[-1] if tree.body else None
            self._result = last.value if isinstance(last, ast.Expr) else None
            tree.body = tree.body[: -1 if self._result else None]
            self._statements = compile(tree, _FILENAME, "exec", dont_inherit=True)
            self._expression = self._result and compile(ast.Expression(self._result), _FILENAME, "eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise Refused(f"that is not Python: {getattr(error, 'msg', error)}") from None

    def run(self, session: Host, frame: FrameType, scratch: dict[str, Any]) -> Ack:
        """Names that are neither the frame's nor its module's are kept in `scratch`."""
        # One namespace, because a lambda or a generator expression would not see separate locals.
        before = {**scratch, **frame.f_globals, **frame.f_locals}
        names = dict(before)
        run = _RunByHand(session, specs.Run("by hand"), None, current_branch(session.journal.seq), apart=True)
        try:
            with inside(run):
                exec(self._statements, names)
                value = eval(self._expression, names) if self._expression else ABSENT
        except (Exception, SystemExit) as error:
            failure = capture_failure(error, with_traceback=False)
            raise Refused(f"{failure.type}: {failure.message}") from None
        finally:
            changed = {name: each for name, each in names.items() if each is not before.get(name, ABSENT)}
            said = _write_back(frame, changed, scratch)
            if "id" in vars(run):
                recording.end(run)
        return Ack(message=said, data={} if value is ABSENT else {"result": capture_named(self._name(), value)})

    def _name(self) -> str:
        """What the result is called where it comes from, by which a credential is known."""
        match self._result:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
                return name
            case ast.Call(args=[ast.Constant(value=str(name)), *_]):
                return name
        return ""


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
