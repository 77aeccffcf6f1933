"""What could not be read, said once for each kind."""

_MOST_KINDS = 50


class Problems:
    def __init__(self) -> None:
        self._first: dict[str, tuple[str, int]] = {}

    def note(self, message: str, kind: str | None = None) -> None:
        key = kind or message
        first, count = self._first.get(key, (message, 0))
        if count or len(self._first) < _MOST_KINDS:
            self._first[key] = first, count + 1

    def take(self) -> list[str]:
        noted, self._first = self._first.values(), {}
        return [message if count == 1 else f"{message} (and {count - 1} more)" for message, count in noted]
