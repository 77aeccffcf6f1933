"""Names this process to its children, so that their recordings can be found from its own."""

import os
import time

VARIABLE = "AGDBG_LINEAGE"
_named_pid = 0
_lineage: list[str] = []


def lineage() -> list[str]:
    """A name for each hooked process from the outermost down to this one, which the first call adds."""
    global _named_pid, _lineage
    if _named_pid != os.getpid():
        own = f"{time.time():.3f}-{os.urandom(4).hex()}"
        _named_pid, _lineage = os.getpid(), [*os.environ.get(VARIABLE, "").split(), own]
        os.environ[VARIABLE] = " ".join(_lineage)
    return _lineage


def birth_of(name: str) -> float:
    return float(name.partition("-")[0])
