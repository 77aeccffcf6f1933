"""The Python types inside a captured value, and the value made again from both.

A description mirrors the value's members under `in`; plain JSON needs none. Beside that it may have:

- `class`, with a model's `set` fields and the types it is generic `of`, or a `maxlen`, `factory`, `zone` or `fold`
- `literal_keys` and `keys`: the integer keys of a dict, and the others that their captured names do not spell
- `added`: public attributes that are not declared fields
- `error`: an exception, which is captured as a placeholder
- `partial`: the name of a part that is not recorded, so that the value is refused

A class is only ever looked for among those that the program has loaded, and is made without running its
`__init__`, so a recording can neither import a module nor run a command.
"""

from agent_hook.capture.classes import class_name, loaded_class, loaded_subclasses
from agent_hook.capture.describing import describe_error, describe_types, keep
from agent_hook.capture.reviving import restore, revive, revive_error, revive_key, types_at

__all__ = [
    "class_name",
    "describe_error",
    "describe_types",
    "keep",
    "loaded_class",
    "loaded_subclasses",
    "restore",
    "revive",
    "revive_error",
    "revive_key",
    "types_at",
]
