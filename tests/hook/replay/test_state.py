"""What answered calls did to the states around them is done again, or the replay stops."""

import pytest

from tests.hook.replay.test_replay import replays_alike
from tests.programs import source_of


def test_a_cancelled_calls_changes_land_even_from_a_thread_that_goes_on(lab):
    replays_alike(lab, source_of("hook/replay/programs/cancelled_call.py"))


def test_a_call_that_cancellation_had_forestalled_is_no_divergence(lab):
    source = """
        import asyncio, agent_hook
        @agent_hook.tool
        async def pay(): print("REAL")

        @agent_hook.step
        async def work():
            SLOWNESS
            await pay()

        async def main():
            async with agent_hook.run("r"):
                working = asyncio.create_task(work())
                await asyncio.sleep(0)
                working.cancel()
                await asyncio.wait([working])
        asyncio.run(main())
        """
    _, client = lab.record(source.replace("SLOWNESS", "await asyncio.Event().wait()"))
    assert lab.verify(source.replace("SLOWNESS", "pass"), client).stdout == ""


def test_parallel_tools_and_their_steps_all_change_the_state(lab):
    replays_alike(
        lab,
        """
        import asyncio, decimal, agent_hook
        state = {"log": [], "n": 0, "steps": 0}

        @agent_hook.tool
        async def pay(n):
            print("REAL")
            state["log"].append(decimal.Decimal(n))
            state["n"] += 1
            await asyncio.sleep(0.03 - n / 100)

        @agent_hook.step
        async def work(n):
            state["log"].append(f"step {n}")
            state["steps"] += 1
            await pay(n)

        async def main():
            async with agent_hook.run("r", state=state):
                await asyncio.gather(*map(work, range(3)))
            print(state)
        asyncio.run(main())
        """,
    )


NESTED = """
    import decimal, agent_hook
    outer, inner = {"spent": [], "visits": 0}, {"n": 0}

    @agent_hook.tool
    def pay(amount):
        print("REAL")
        outer["spent"].append(decimal.Decimal(amount))
        inner["n"] += 1

    with agent_hook.run("outer", state=outer):
        for name, state in (("own", inner), ("none", {}), ("same", outer)):
            with agent_hook.run(name, state=state):
                outer["visits"] += 1
                pay(1), pay(1)
    print(outer)
"""


def test_a_tool_changes_an_outer_runs_state_again(lab):
    replays_alike(lab, NESTED)


def test_a_watch_fires_on_a_replayed_change(lab):
    _, client = lab.replay(NESTED, lab.record(NESTED)[1], "--break", "watch state.n")
    assert client.at() == "after tool pay"


def test_objects_are_shared_and_replaced_as_they_were(lab):
    replays_alike(lab, source_of("hook/replay/programs/shared_objects.py"))


@pytest.mark.parametrize(
    ("path", "holding"),
    [
        ("state.user.api_key", "{'api_key': SECRET}"),
        ("state.user.url", "{'url': f'https://ann:{SECRET}@example.com', 'client': open(__file__)}"),
        ("state.user[0]", "[pydantic.SecretStr(SECRET)]"),
    ],
    ids=["named", "in a text", "wrapped"],
)
def test_a_swapped_secret_stops_the_replay_and_is_named(lab, path, holding):
    source = f"""
        import pydantic, agent_hook
        def user(SECRET): return {holding}
        state = {{"user": user("hunter2a")}}

        @agent_hook.tool
        def log_in(): state["user"] = user("hunter2b")

        @agent_hook.tool
        def reload(): state["user"] = user("".join(["hunter2", "a"]))

        with agent_hook.run("r", state=state): reload(), log_in()
        """
    _, client = lab.record(source)
    text = client.source.file.read_text()
    assert "hunter2" not in text and text.count('"secrets":[[0,"user",') == 1
    said = lab.verify(source, client, code=1).stderr
    assert f"tool log_in cannot be replayed: it changed the secret at {path}," in said
    if path.endswith("key"):
        lab.verify(source, client, "--ignore", path)
        lab.verify(source, client, "--live", "log_in")


def test_a_tool_adds_to_its_arguments_again_and_once_but_rewrites_nothing(lab):
    replays_alike(
        lab,
        """
        import decimal, agent_hook
        state, cart, rows = {"kept": []}, [], [{"key": "b"}, {"key": "a"}]

        @agent_hook.tool
        def add(items, price):
            print("REAL")
            items.append(decimal.Decimal(price))

        sign = agent_hook.tool(lambda headers: headers.update(Authorization="Basic 12345678"), name="sign")
        sort = agent_hook.tool(lambda rows: rows.sort(key=lambda row: row["key"]), name="sort")
        with agent_hook.run("r", state=state):
            for items in (cart, state["kept"], state["kept"]):
                add(items, 2)
            first = rows[0]
            sign({}), sort(rows)
        print(state, cart, first)
        """,
    )


def test_a_tools_change_to_an_argument_is_made_again_or_named_in_the_verdict(lab):
    source = """
    import types, agent_hook
    order, queue, ticket = types.SimpleNamespace(status="new"), [{"n": 1}, {"n": 2}], {"id": 1, "open": "today"}
    state = {"board": {"todo": ["a", "b"], "done": []}}

    refund = agent_hook.tool(lambda order: setattr(order, "status", "refunded"), name="refund")
    take = agent_hook.tool(lambda queue: print("REAL") or queue.pop(0), name="take")
    close = agent_hook.tool(lambda ticket: ticket.update(closed=ticket.pop("open")), name="close")
    finish = agent_hook.tool(lambda board: board["done"].append(board["todo"].pop(0)), name="finish")
    finish_kept = agent_hook.tool(finish.__wrapped__, name="finish_kept")
    with agent_hook.run("r", state=state):
        refund(order), take(queue), close(ticket), finish({"todo": ["a", "b"], "done": []}), finish_kept(state["board"])
    print(order, queue, ticket, state)
    """
    replayed = replays_alike(lab, source)
    assert "not compared: tool finish: its change to args.board is not made again" in replayed.stderr
    assert replayed.stderr.count("is not made again") == 1


def test_a_tool_on_a_task_of_its_own_adds_to_an_argument_and_returns_that_very_object(lab):
    source = """
    import asyncio, agent_hook
    @agent_hook.tool
    async def enrich(customer):
        print("REAL")
        customer["tier"] = "gold"
        return customer

    async def main():
        async with agent_hook.run("r"):
            customer = {"id": 1}
            print(await asyncio.create_task(enrich(customer)) is customer, customer)
    asyncio.run(main())
    """
    assert replays_alike(lab, source).stdout == "True {'id': 1, 'tier': 'gold'}\n"


def test_beside_a_live_model_a_list_grows_at_its_end_and_a_total_is_never_wrong(lab):
    source = """
        import agent_hook
        state = {"items": [], "last": None, "total": 0}

        @agent_hook.tool
        def add(item, price):
            state["items"].append(item)
            state["last"] = item
            state["total"] += price

        with agent_hook.run("r", state=state):
            for order in ORDERS: add(*order)
        print(state)
        """
    _, client = lab.record(source.replace("ORDERS", '[("card", 0), ("bag", 0), ("tv", 900), ("pen", 1)]'))
    free = source.replace("ORDERS", '[("bag", 0), ("card", 0), ("card", 0)]')
    assert "['bag', 'card', 'card'], 'last': 'card'" in lab.verify(free, client, "--live-model").stdout
    said = lab.verify(source.replace("ORDERS", '[("pen", 1)]'), client, "--live-model", code=1).stderr
    assert "it changed state.total, which had another value then" in said
