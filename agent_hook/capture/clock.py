"""The last of capture's limits, for whatever counting members and characters misses."""

import time


class Clock:
    """It starts at the first look, which a small value never takes."""

    most_seconds: float
    _deadline = 0.0

    def is_late(self) -> bool:
        now = time.thread_time()
        self._deadline = self._deadline or now + self.most_seconds
        return now > self._deadline
