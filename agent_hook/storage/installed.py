"""Reads the metadata of the installed packages.

Every Python under `agdbg run` does so before its first line, and `importlib.metadata` would take a fifth of that wait,
mostly to import `email` and `zipfile`. So it is asked only where packages lie elsewhere than in plain folders.
"""

import contextlib
import os
import re
import sys
from importlib.machinery import PathFinder

_SUFFIXES = (".dist-info", ".egg-info")


def metadata_files(name: str, only: str = "") -> dict[str, str]:
    """The text of each package's file of that name. Of two copies of a package, the first on the path counts.

    Packages whose names do not begin with `only` may be left out.
    """
    texts: dict[str, str] = {}
    if (folders := _metadata_folders()) is None:
        from importlib import metadata

        for each in metadata.distributions():
            texts.setdefault(_normal(each.metadata["Name"] or ""), each.read_text(name) or "")
    for place, folder in folders or ():
        if folder.startswith(only) and (package := _normal(folder.rpartition(".")[0].partition("-")[0])) not in texts:
            texts[package] = ""
            with contextlib.suppress(OSError), open(os.path.join(place, folder, name), "rb", buffering=0) as file:
                texts[package] = file.read().decode(errors="replace")
    return texts


def entry_points(group: str) -> dict[str, str]:
    found = {}
    for text in metadata_files("entry_points.txt").values():
        for line in map(str.strip, text.partition(f"[{group}]")[2].splitlines()):
            if line.startswith("["):
                break
            name, has_value, value = line.partition("=")
            if has_value and not line.startswith("#"):
                found[name.strip()] = value.strip()
    return found


def _metadata_folders() -> list[tuple[str, str]] | None:
    if any(each is not PathFinder and hasattr(each, "find_distributions") for each in sys.meta_path):
        return None
    folders = []
    for place in map(str, sys.path):
        if place.endswith(".egg"):
            return None
        try:
            folders += [(place, name) for name in os.listdir(place or ".") if name.endswith(_SUFFIXES)]
        except NotADirectoryError:  # A zip file.
            return None
        except OSError:
            continue
    return folders


def _normal(package: str) -> str:
    return re.sub(r"[-_.]+", "_", package).lower()
