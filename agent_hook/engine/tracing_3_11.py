"""Reports lines on Python 3.11, which has only `sys.settrace`: one tracer for each thread, set by that thread.

A pool's threads already run when a user asks for a line. They are reached through the interpreter's own function.
"""

import ctypes
import itertools
import os
import sys
import threading
import traceback
from collections.abc import Callable, Container, Iterator
from types import FrameType
from typing import Any

from agent_hook.errors import Refused

_POINTER = ctypes.c_void_p


class _ThreadState(ctypes.Structure):
    """The start of `PyThreadState`, which no release of 3.11 will change."""

    _fields_ = (
        ("links", _POINTER * 3), ("counters", ctypes.c_int * 7), ("frame_and_profiler", _POINTER * 2),
        ("trampoline", _POINTER), ("profile_object", _POINTER), ("tracer", _POINTER),
        ("errors_and_dict", _POINTER * 5), ("gil_counter", ctypes.c_int), ("pending_error", _POINTER),
        ("ident", ctypes.c_ulong),
    )  # fmt: skip


class _InterpreterState(ctypes.Structure):
    """The start of `PyInterpreterState`. Threads are numbered as they enter Python, however briefly they stay."""

    _fields_ = (("next", _POINTER), ("last_thread_number", ctypes.c_uint64))


def _interpreters(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_own_state = _interpreters("PyThreadState_Get", _POINTER)
_interpreter = _interpreters("PyInterpreterState_Get", _POINTER)
_first_state = _interpreters("PyInterpreterState_ThreadHead", _POINTER, _POINTER)
_next_state = _interpreters("PyThreadState_Next", _POINTER, _POINTER)
_number_of = _interpreters("PyThreadState_GetID", ctypes.c_uint64, _POINTER)


def _last_thread_number() -> int:
    return int(_InterpreterState.from_address(_interpreter()).last_thread_number)


def _insisting(set_trace: Callable[..., object], *arguments: object) -> None:
    """Python refuses, once, while another thread is in the audit hooks for a tracer of its own."""
    while True:
        try:
            set_trace(*arguments)
            return
        except RuntimeError as error:
            if "is being installed" not in str(error):
                raise


def _set_trace(state: _ThreadState, trampoline: int | None, tracer: int | None) -> None:
    """Looked up here, since later Pythons lack the function, and a tool may import every module."""
    set_trace = _interpreters("_PyEval_SetTrace", ctypes.c_int, _POINTER, _POINTER, _POINTER)
    _insisting(set_trace, ctypes.addressof(state), trampoline, tracer)


def _thread_states() -> Iterator[_ThreadState]:
    """Of the threads that `threading` started. None of them can end until the last has been yielded."""
    with threading._active_limbo_lock:  # type: ignore[attr-defined]
        living = {each.ident for each in threading.enumerate() if not isinstance(each, threading._DummyThread)}
        addresses: list[int] = []
        following = itertools.takewhile(bool, map(_next_state, addresses))
        # One call that runs no bytecode, so that no other thread can unlink its state meanwhile.
        addresses.extend(itertools.chain(map(_first_state, [_interpreter()]), following))
        yield from (state for state in map(_ThreadState.from_address, addresses) if state.ident in living)


class Tracer:
    def __init__(self, lines_in: Callable[[str], Container[int]], on_line: Callable[[FrameType], None]) -> None:
        self._lines_in = lines_in
        self._on_line = on_line
        self._is_on = False
        self._tracer = self._hear_call  # A method is a new object each time that it is looked up.
        self._starter = self._hear_new_thread
        self._counted_to = 0
        self._started_by_threading: set[int] = set()
        """The numbers of such threads, as far as they are above that."""

    def require(self) -> None:
        if _ThreadState.from_address(_own_state()).ident != threading.get_ident():
            raise Refused("lines cannot be traced in this build of Python 3.11")
        tracers = [ctypes.cast(each.tracer, ctypes.py_object).value for each in _thread_states() if each.tracer]
        if other := next(filter(_is_anothers, [*tracers, threading.gettrace()]), None):
            raise Refused(_taken_by(other))

    def start(self) -> None:
        """Also after each change of the lines that are wanted."""
        self.require()
        threading.settrace(self._starter)
        if not self._is_on:
            self._counted_to = _last_thread_number()
        self._is_on = True
        _insisting(sys.settrace, self._tracer)
        trampoline = _ThreadState.from_address(_own_state()).trampoline
        for state in _thread_states():
            _set_trace(state, trampoline, id(self._tracer))
        for frame in _running_frames():
            if self._lines_in(frame.f_code.co_filename):
                frame.f_trace = self._hear

    def stop(self) -> None:
        self._is_on = False
        if threading.gettrace() is self._starter:
            threading.settrace(None)
        for state in _thread_states():
            if state.tracer == id(self._tracer):
                _set_trace(state, None, None)
        for frame in _running_frames():
            if frame.f_trace == self._hear:
                frame.f_trace = None

    def mend(self) -> str | None:
        """Says why the calling thread has not been traced, if it has not, and traces it again where it can."""
        found = sys.gettrace()
        if not self._is_on or found is self._tracer:
            return None
        if _is_anothers(found):
            return _taken_by(found)
        _insisting(sys.settrace, self._tracer)
        for frame, _ in traceback.walk_stack(sys._getframe()):
            frame.f_trace = self._hear_call(frame, "call", None)
        return f"the thread {threading.current_thread().name} was not traced for a while"

    def untraced_threads(self) -> list[str]:
        """Those that `threading` did not start. One that has left Python since the last look has no name."""
        with threading._active_limbo_lock:  # type: ignore[attr-defined]
            states = list(_thread_states())
            traced = {each.ident for each in (*states, _ThreadState.from_address(_own_state()))}
            named = {_name_of(frame) for ident, frame in sys._current_frames().items() if ident not in traced} - {""}
            if threading._limbo or threading.gettrace() is not self._starter:  # type: ignore[attr-defined]
                return sorted(named)
            known = self._started_by_threading | {_number_of(ctypes.addressof(each)) for each in states}
            fresh = range(self._counted_to + 1, _last_thread_number() + 1)
            self._counted_to, self._started_by_threading = fresh.stop - 1, set()
        return sorted(named) or ([] if known.issuperset(fresh) else ["a thread that ran briefly"])

    def _hear_new_thread(self, frame: FrameType, event: str, argument: object) -> Any:
        self._started_by_threading.add(_number_of(_own_state()))
        _insisting(sys.settrace, self._tracer)
        return self._hear_call(frame, event, argument)

    def _hear_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if not self._is_on:
            _insisting(sys.settrace, None)
        return self._hear if self._lines_in(frame.f_code.co_filename) else None

    def _hear(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "line" and frame.f_lineno in self._lines_in(frame.f_code.co_filename):
            try:
                self._on_line(frame)
            except BaseException:
                frame.f_trace = _WhenDropped(lambda: self._trace_again(frame))  # type: ignore[assignment]
                raise
            finally:
                # Python writes this copy back to the frame, and other threads may have changed a shared variable.
                frame.f_locals  # noqa: B018

    def _trace_again(self, frame: FrameType) -> None:
        """A tracer that raises, as for `abort`, is taken off its thread, and then the frame's own is dropped."""
        if self._is_on:
            _insisting(sys.settrace, self._tracer)
            frame.f_trace = self._hear


class _WhenDropped:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def __del__(self) -> None:
        self._action()


def _running_frames() -> Iterator[FrameType]:
    return (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))


def _name_of(innermost: FrameType) -> str:
    """Empty for a thread of `threading` that is just beginning or ending."""
    code = [frame.f_code for frame, _ in traceback.walk_stack(innermost)][-1]
    is_own = code.co_filename == threading.__file__
    return "" if is_own else f"the thread that runs {code.co_qualname} ({os.path.basename(code.co_filename)})"


def _is_anothers(tracer: object) -> bool:
    return tracer is not None and not isinstance(getattr(tracer, "__self__", None), Tracer)


def _taken_by(tracer: Any) -> str:
    name = (getattr(tracer, "__module__", None) or type(tracer).__module__).partition(".")[0]
    return (
        f"{name} is tracing this program, and Python 3.11 has room for one tracer; "
        "run it without that, or on Python 3.12 or later"
    )
