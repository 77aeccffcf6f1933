"""smolagents needs only the general layers, but for the time limit of a `CodeAgent`'s snippet, which a hold stops."""

import contextlib
from typing import Any

from agent_hook import kit
from agent_hook.kit import clocks

adapter = kit.Adapter("smolagents", distribution="smolagents", tested=">=1.26,<2")


class _Pool(clocks.CONCURRENT.futures.ThreadPoolExecutor):  # type: ignore[name-defined, misc]
    def submit(self, *args: Any, **options: Any) -> Any:
        """The clock follows the current call. Outside any, the snippet's tools belong to the conversation's run."""
        unbegun = kit.prepare(kit.Spec("snippet"))
        with unbegun.parent.inside() if unbegun and unbegun.parent else contextlib.nullcontext():
            return super().submit(*args, **options)


adapter.replace(
    "smolagents.local_python_executor",
    "ThreadPoolExecutor",
    _Pool,
    without="stop a snippet's time limit in a hold",
    still_holds=True,
)
