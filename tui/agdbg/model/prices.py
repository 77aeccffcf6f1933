"""Prices long runs in turns. A call takes a sixth of a millisecond, so thousands at once would stall a screen."""

from agdbg.model.entries import Run

_CALLS_AT_ONCE = 300
_CALLS_IN_A_TURN = 100


class Prices:
    def __init__(self) -> None:
        self.come_in_turns = False
        """Whoever sets this calls `work_on` for the runs that are `wanted`."""
        self.wanted: list[Run] = []
        self.version = 0

    def are_ready(self, run: Run) -> bool:
        """Whether its cost may be asked for now. If not, it is wanted."""
        is_ready = not self.come_in_turns or run.spending().calls_to_price <= _CALLS_AT_ONCE
        if not is_ready and run not in self.wanted:
            self.wanted.append(run)
        return is_ready

    def work_on(self, run: Run) -> None:
        run.spending().price_some(_CALLS_IN_A_TURN)
        if not run.spending().calls_to_price:
            self.wanted.remove(run)
            self.version += 1
