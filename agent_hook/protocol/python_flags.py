"""Whether a Python that is about to start will have the hook of `agdbg run`."""

import re
from collections.abc import Iterable, Mapping, Sequence


def isolating_flag(arguments: Iterable[str]) -> str | None:
    """The one that makes Python skip the `sitecustomize` through which `agdbg run` turns the hook on."""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-") or word[:2] in ("-m", "-c", "--"):
            break
        if word in ("-X", "-W"):
            next(words, None)
        elif word[:2] not in ("-X", "-W") and set(word) & set("IES"):
            return word
    return None


def words_of(line: str) -> list[str]:
    """Windows starts a program with one line, in which a path with spaces is quoted."""
    return [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)] or [""]


def is_python(executable: str) -> bool:
    return re.split(r"[\\/]", executable)[-1].lower().startswith("python")


def finds_the_hook(command: Sequence[str], environment: Mapping[str, str]) -> bool:
    """Whether that Python will find and run the launch's `sitecustomize`."""
    is_on_path = re.search(r"agdbg.launch.bootstrap(?:[:;]|$)", str(environment.get("PYTHONPATH")))
    return bool(is_on_path and {"AGDBG", "AGDBG_LAUNCH"} <= environment.keys() and not isolating_flag(command[1:]))
