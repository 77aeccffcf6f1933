"""Finds a time zone without importing anything. `ZoneInfo` imports a part of `tzdata` that the key names."""

import datetime
import importlib.util
import re
import sys
from pathlib import Path
from typing import Any

_KEY = re.compile(r"[\w+-]+(/[\w+-]+)*", re.ASCII)
_from_files: dict[str, datetime.tzinfo] = {}


def zone_named(key: str) -> datetime.tzinfo:
    zoneinfo: Any = sys.modules.get("zoneinfo")
    if zoneinfo is None:
        raise TypeError("the program has not imported zoneinfo")
    if not _KEY.fullmatch(key):
        raise ValueError(f"{key!r} is not the name of a time zone")
    package = ".".join(["tzdata.zoneinfo", *key.split("/")[:-1]])
    if package in sys.modules or any(Path(folder, key).is_file() for folder in zoneinfo.TZPATH):
        zone: datetime.tzinfo = zoneinfo.ZoneInfo(key)
        return zone
    if key not in _from_files:  # Once, since arithmetic between two moments depends on whether their zone is one.
        tzdata = importlib.util.find_spec("tzdata")
        files = [Path(folder, "zoneinfo", key) for folder in (tzdata and tzdata.submodule_search_locations) or ()]
        if not (files and files[0].is_file()):
            raise LookupError(f"this system has no time zone {key}")
        with files[0].open("rb") as file:
            _from_files[key] = zoneinfo.ZoneInfo.from_file(file, key=key)
    return _from_files[key]
