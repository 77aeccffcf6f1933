"""What the user has written in `settings.toml`, and the theme that they last chose."""

import contextlib
import os
import tomllib
from pathlib import Path

import msgspec
import platformdirs

from agdbg.errors import BadInput
from agdbg.ui.keys import Keymap
from agent_hook.errors import Refused
from agent_hook.storage.home import home, private_folder, write_private


class _Written(msgspec.Struct, forbid_unknown_fields=True):
    bell: bool = True
    keys: dict[str, str | list[str]] = {}


class Settings:
    def __init__(self) -> None:
        """Raises `BadInput` for a file that cannot be followed: a key that did something else could release a call."""
        folder = home() if os.environ.get("AGDBG_HOME") else Path(platformdirs.user_config_dir("agdbg"))
        path = folder / "settings.toml"
        try:
            written = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}, _Written)
            self.bell, self.keymap = written.bell, Keymap(written.keys)
        except UnicodeDecodeError:
            raise BadInput(f"{path}: it is not UTF-8 text") from None
        except (OSError, tomllib.TOMLDecodeError, msgspec.ValidationError, Refused) as problem:
            raise BadInput(f"{path}: {problem}") from None


def remembered_theme() -> str | None:
    with contextlib.suppress(OSError):
        return (home() / "console" / "theme").read_text(errors="replace")
    return None


def remember_theme(name: str) -> None:
    with contextlib.suppress(OSError):
        write_private(private_folder("console") / "theme", name.encode())
