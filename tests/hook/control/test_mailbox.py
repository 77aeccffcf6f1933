import asyncio

import pytest

from agent_hook.control.mailbox import Mailbox, deadline_after


def test_a_cancellation_ends_a_blocking_wait_only_if_it_came_after_the_mailbox():
    async def main():
        earlier = Mailbox()
        asyncio.current_task().cancel()
        assert Mailbox().get(deadline_after(0.01)) is None
        with pytest.raises(asyncio.CancelledError):
            earlier.get(deadline_after(0.01))

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())


def test_other_tasks_get_a_turn_before_a_wait_that_is_already_over_gives_up():
    async def main():
        mailbox = Mailbox()
        asyncio.get_running_loop().call_soon(mailbox.put, "late")
        return await mailbox.get_async(deadline=0), await mailbox.get_async(deadline=0)

    assert asyncio.run(main()) == ("late", None)
