import asyncio

import agents
from agents import Agent, function_tool
from shop import MODES, Customer, ask, attempt, close, refund, report, script, verbatim

hooked = []


def listener(base, label):
    async def note(name, *args):
        hooked.append([label, name, [each.name for each in args if any(each is own for own in mine)]])

    names = [name for name in dir(base.__origin__) if name.startswith("on_")]
    return type("Hooks", (base.__origin__,), {n: lambda self, *args, n=n, **_: note(n, *args) for n in names})()


@function_tool(timeout=0.01)
async def slow() -> str:
    await asyncio.Event().wait()


@function_tool(timeout=0.01, timeout_error_function=lambda context, error: "too slow")
async def slower() -> str:
    await asyncio.Event().wait()


@function_tool(failure_error_function=None)
def fatal() -> str:
    raise KeyError("fatal")


@agents.input_guardrail
async def forbid(context, agent, given):
    return agents.GuardrailFunctionOutput(output_info=None, tripwire_triggered=True)


if hasattr(agents.run_internal.tool_actions, "run_tool_start_hooks"):
    shout = agents.CustomTool("shout", "Shouts.", lambda context, text: text.upper())
    shouting = {"type": "custom_tool_call", "name": "shout", "input": "hey", "call_id": "custom"}
else:  # In this release of the SDK, agdbg sees only function tools.
    shout = function_tool(lambda input: input.upper(), name_override="shout")
    shouting = ask("shout", input="hey")

before = [dict(vars(tool)) for tool in (refund, close)]
for mode in MODES:
    billing = Agent(
        name="Billing",
        tools=[refund, slow, slower, shout],
        hooks=listener(agents.AgentHooks, "agent"),
        model=script(
            [ask("refund", order="A", amount=900)],
            [ask("refund", "{not json")],
            [ask("slow")],
            [ask("slower")],
            verbatim(mode, shouting),
            "Done.",
        ),
    )
    expert = Agent(name="Expert", tools=[refund], model=script([ask("refund", order="B")], "Fine."))
    triage = Agent(
        name="Triage",
        handoffs=[billing],
        tools=[expert.as_tool("consult", "Asks.")],
        model=script([ask("consult", input="well?")], [ask("transfer_to_billing")]),
    )
    mine = [triage, billing, refund, slow]
    result = attempt(mode, triage, context=Customer(), hooks=listener(agents.RunHooks, "run"))
    report(hooked=hooked, last=result.last_agent is billing)
    attempt(mode, Agent(name="Fatal", tools=[fatal], model=script([ask("fatal")])))
    attempt(mode, Agent(name="Down", model=script(ConnectionError("no model"))))
    attempt(mode, Agent(name="Loop", tools=[refund], model=script([ask("refund", order="C")])), max_turns=1)
    forbid.run_in_parallel = False
    attempt(mode, Agent(name="Guarded", input_guardrails=[forbid], model=script("Hi.")))
    closer = Agent(name="Closer", tools=[close], model=script([ask("close", account="D")], "Closed."))
    state = attempt(mode, closer).to_state()
    state.approve(state.get_interruptions()[0])
    attempt(mode, closer, state)
report(untouched=before == [vars(tool) for tool in (refund, close)])
