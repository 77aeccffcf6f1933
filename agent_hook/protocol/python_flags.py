"""Reads the options of a Python command line."""

from collections.abc import Iterable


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
