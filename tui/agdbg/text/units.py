"""Durations, counts and sizes, short enough for a column."""


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def count(number: int) -> str:
    if abs(number) < 1000:
        return str(number)
    if abs(number) < 999_500:
        return f"{number / 1000:.{1 if abs(number) < 99_950 else 0}f}k"
    return f"{number / 1e6:.1f}M"


def size(length: int) -> str:
    return f"{length} B" if length < 1000 else f"{count(length)[:-1]} {count(length)[-1]}B"


def plural(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if abs(number) == 1 else 's'}"
