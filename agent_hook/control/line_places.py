"""The `FILE:LINE` of `break line`: which files it names, and whether that line can ever be held."""

import dis
import inspect
import os
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FrameType, ModuleType

from agent_hook.capture.locations import is_hook_file, is_program_file
from agent_hook.control import loaded_sources
from agent_hook.errors import Refused
from agent_hook.unguarded import off_the_loop

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


@dataclass(frozen=True)
class LinePlace:
    file: str
    line: int

    @classmethod
    def parse(cls, text: str) -> "LinePlace":
        found = re.fullmatch(r"([^\0]+):([1-9][0-9]{0,8})", text.strip())
        if found is None:
            raise Refused("break line takes FILE:LINE [if EXPR], such as: break line tools.py:12")
        return cls(found[1], int(found[2]))

    @off_the_loop()
    def names(self, filename: str) -> bool:
        """FILE is a path, or the end of one. Without a folder it names no library's file, as there are too many."""
        is_standard = filename.startswith(_STANDARD_LIBRARY) and "-packages" + os.sep not in filename
        given, actual = os.path.normcase(self.file), os.path.normcase(filename)
        if os.path.basename(actual) != os.path.basename(given) or is_standard or is_hook_file(filename):
            return False
        if not (os.path.dirname(self.file) or is_program_file(filename)):
            return False
        is_its_end = (os.sep + actual).endswith(os.sep + os.path.normpath(given))
        return is_its_end or os.path.realpath(filename) == os.path.realpath(os.path.expanduser(self.file))

    def is_at(self, frame: FrameType) -> bool:
        return frame.f_lineno == self.line and self.names(frame.f_code.co_filename)

    def loaded_files(self) -> list[str]:
        files = {vars(each).get("__file__") for each in list(sys.modules.values()) if type(each) is ModuleType}
        return sorted(each for each in files if isinstance(each, str) and self.names(each))

    def check(self, loaded: list[str]) -> str | None:
        """Refuses a line that has no code. It returns a warning if the file cannot be found."""
        files = loaded or [each for each in [os.path.abspath(self.file)] if os.path.isfile(each)]
        if not files:
            return f"no file {self.file} is loaded yet; if none ever is, that is said at the end"
        if not any(map(self.names, files)):
            raise Refused(f"{self.file} is part of Python or of agdbg, whose lines cannot be held")
        running = {each: known.versions[-1] for each in files if (known := loaded_sources.files.get(each))}
        problems = [self.problem_in(each, running.get(each)) for each in files]
        saved_problems = [self.problem_in(each) for each in files]
        if all(problems) and all(saved_problems):
            raise Refused(str(saved_problems[0]))
        if all(problems):
            return f"it can hold only after `reload`, since in the code that is running {problems[0]}"
        return None

    @off_the_loop()
    def problem_in(self, path: str, source: bytes | None = None) -> str | None:
        """Without `source`, in the file as it is now. None also if that cannot be read."""
        try:
            codes = list(compiled(loaded_sources.read(path) if source is None else source, path))
        except OSError:
            return None
        runs = {code: _lines_run_by(code) for code in codes}
        heads = {code: range(code.co_firstlineno, min(lines)) for code, lines in runs.items() if lines}
        for code, head in heads.items():
            if code.co_flags & inspect.CO_OPTIMIZED and code.co_name.isidentifier() and self.line in head:
                return f"{self.file}:{self.line} is above the code of {code.co_name}, which begins at line {head.stop}"
        if not codes or any(self.line in lines for lines in runs.values()):
            return None
        later = [line for lines in runs.values() for line in lines if line > self.line]
        return f"{self.file}:{self.line} has no code; " + (f"line {min(later)} has" if later else "no later line has")


def compiled(source: str | bytes, filename: str) -> Iterator[CodeType]:
    """Every piece of code in a file's text. There is none if it does not compile."""
    try:
        with warnings.catch_warnings(action="ignore"):
            pending = [compile(source, filename, "exec", dont_inherit=True)]
    except (SyntaxError, ValueError, RecursionError):
        return
    while pending:
        yield (code := pending.pop())
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]


def _lines_run_by(code: CodeType) -> set[int]:
    """What comes up to the first `RESUME` only sets the frame up, and is reported as no line."""
    begins = next(each.offset for each in dis.get_instructions(code) if each.opname == "RESUME") + 2
    return {line for _, end, line in code.co_lines() if line and end > begins}
