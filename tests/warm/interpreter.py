"""Makes a forked process behave like a Python that has just been started, up to and including its exit."""

import _thread
import atexit
import builtins
import contextlib
import gc
import importlib
import importlib.machinery
import io
import os
import queue
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
import types

import hook

_PATH, _THRESHOLDS = sys.path[1:], gc.get_threshold()
_execvpe, _Popen = os.execvpe, subprocess.Popen
_unused_hook = hook.UnusedHook()
forks_programs = True
"""Whether a script that an `agdbg` command starts is warm too."""


def exec_program(arguments, env):
    """Runs `python SCRIPT ...` or `python -m agdbg ...` in this process, and never returns."""
    code = 1
    try:
        _reset(arguments, dict(env))
        code = _exit_code_of(_run_agdbg if arguments[0] == "-m" else _run_script)
        _shut_down()
        if code == -signal.SIGINT:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
    except BaseException:
        sys.__excepthook__(*sys.exc_info())
        code = 1
    finally:
        os._exit(code)


def _reset(arguments, env):
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    sys.dont_write_bytecode = bool(env.get("PYTHONDONTWRITEBYTECODE"))
    gc.set_threshold(*_THRESHOLDS)
    gc.enable()
    os.execvpe, subprocess.Popen = _execvpe, _Popen
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_IGN)
    sys.argv, sys.orig_argv = list(arguments), [sys.executable, *arguments]
    sys.path[:] = [*filter(None, env.get("PYTHONPATH", "").split(os.pathsep)), *_PATH]
    _reopen_streams(unbuffered=bool(env.get("PYTHONUNBUFFERED")))


def _reopen_streams(*, unbuffered):
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old = getattr(sys, f"__{name}__")
        buffering = 0 if number and unbuffered else -1
        raw = open(number, "wb" if number else "rb", buffering, closefd=False)  # noqa: SIM115
        new = io.TextIOWrapper(
            raw, old.encoding, old.errors, "\n", line_buffering=number == 2, write_through=unbuffered
        )
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def _run_script():
    hook.forget("agdbg", "agent_hook")
    sys.meta_path.insert(0, _unused_hook)
    path = os.path.abspath(sys.argv[0])
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if os.environ.get("PYTHONPATH"):  # This is how `agdbg run` turns the hook on.
        sys.modules.pop("sitecustomize", None)
        if importlib.machinery.PathFinder.find_spec("sitecustomize"):
            importlib.import_module("sitecustomize")
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    main.__file__, main.__builtins__ = path, builtins
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    exec(compile(main.__loader__.get_data(path), path, "exec", dont_inherit=True), vars(main))


def _run_agdbg():
    """The real command, except that a script which it starts with this same Python starts warm too."""
    inherited = _open_descriptors()

    def starts_warm(command, env):
        is_script = len(command) > 1 and str(command[1]).endswith(".py")
        return forks_programs and is_script and command[0] == sys.executable and env is not None

    def replace_process(command, env):
        for descriptor in _open_descriptors() - inherited:
            if not os.get_inheritable(descriptor):
                os.close(descriptor)
        exec_program([str(word) for word in command[1:]], env)

    def execvpe(file, command, env):
        if starts_warm(command, env):
            replace_process(command, env)
        _execvpe(file, command, env)

    class Popen(_Popen):
        def __init__(self, args, *more, **options):
            is_plain = not more and options.keys() == {"env"}
            self._warm_env = options["env"] if is_plain and starts_warm(args, options["env"]) else None
            super().__init__(args, *more, **options)

        def _execute_child(self, command, *more):
            if self._warm_env is None:
                super()._execute_child(command, *more)
                return
            self.pid, self._child_created = os.fork(), True
            if self.pid == 0:
                replace_process(command, self._warm_env)

    os.execvpe, subprocess.Popen = execvpe, Popen
    sys.path.insert(0, os.getcwd())
    del sys.argv[0]
    runpy.run_module("agdbg", run_name="__main__", alter_sys=True)


def _open_descriptors():
    # The listing includes the descriptor that it was read through, which is closed by now.
    return {int(name) for name in os.listdir("/dev/fd") if os.path.exists(f"/dev/fd/{name}")}


def _exit_code_of(run):
    try:
        run()
    except SystemExit as leaving:
        code = _read_with_no_frame(leaving, "code")
        if code is None or isinstance(code, int):
            return (code or 0) & 0xFF
        print(code, file=sys.stderr)
        return 1
    except BaseException as error:
        uncaught = error
    else:
        return 0
    _report(uncaught)
    return -signal.SIGINT if isinstance(uncaught, KeyboardInterrupt) else 1


def _read_with_no_frame(owner, name):
    """Python reads an exit's code with no frame on the stack, which is how the hook tells it from a caught exit."""
    answers = queue.SimpleQueue()
    _thread.start_new_thread(list, (map(answers.put, map(getattr, [owner], [name])),))
    return answers.get()


def _report(uncaught):
    traceback = uncaught.__traceback__
    while traceback and traceback.tb_frame.f_code.co_filename == __file__:
        traceback = traceback.tb_next
    sys.last_type, sys.last_value, sys.last_traceback = type(uncaught), uncaught.with_traceback(traceback), traceback
    if sys.version_info >= (3, 12):
        sys.last_exc = uncaught
    sys.excepthook(type(uncaught), uncaught, traceback)


def _shut_down():
    """Python's own steps, without the slow one of taking every imported module apart."""
    threading._shutdown()
    atexit._run_exitfuncs()
    _flush()
    sys.modules["__main__"] = None  # What only the program's globals hold is finalized, such as its open files.
    if hasattr(sys, "last_value"):  # The traceback holds the program's globals too.
        sys.last_value.__traceback__ = sys.last_traceback = None
    gc.collect()
    _flush()


def _flush():
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()
