"""What every program starts with. Those that are written inside a test also use its imports."""

import asyncio
import dataclasses
import itertools
import json

import agents
from agents import Agent, RunContextWrapper, Runner, function_tool  # noqa: F401
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types import responses

MODES = ("run", "sync", "streamed")
ran, events, ids = [], [], itertools.count(1)


@dataclasses.dataclass
class Customer:
    tier: str = "basic"


@function_tool
def refund(context: RunContextWrapper, order: str, amount: int = 1) -> str:
    """Pays money back."""
    ran.append(["refund", order, amount, getattr(context.context, "tier", None)])
    if amount > 500:
        raise ValueError("over the limit")
    return f"refunded {amount}"


@function_tool(needs_approval=True)
async def close(account: str) -> str:
    ran.append(["close", account])
    return f"closed {account}"


def ask(name, arguments="{}", **named):
    return function_call(name, named or arguments, call_id=f"call_{next(ids)}")


def script(*replies):
    steps = [[assistant_message(each)] if isinstance(each, str) else each for each in replies]
    return ScriptedModel(steps, default_usage=agents.Usage(requests=1, input_tokens=5, output_tokens=2))


def verbatim(mode, item):
    """For the kinds of item that `ScriptedModel` cannot stream by itself."""
    response = responses.Response.model_construct(id="response", output=[item])
    [item] = response.output
    last = responses.ResponseCompletedEvent(type="response.completed", sequence_number=0, response=response)
    return ModelStep.stream([last]) if mode == "streamed" else [item]


def go(mode, agent, given="hello", **options):
    async def streamed():
        result = Runner.run_streamed(agent, given, **options)
        async for event in result.stream_events():
            data = getattr(event, "data", None)
            events.append(data.model_dump(mode="json") if data else getattr(event, "name", event.type))
        return result

    if mode == "sync":
        return Runner.run_sync(agent, given, **options)
    return asyncio.run(streamed() if mode == "streamed" else Runner.run(agent, given, **options))


def gist(items):
    texts = [item.get("output") or item.get("content") or item.get("name") for item in items]
    return [text[0].get("text") if isinstance(text, list) else text for text in texts]


def report(**seen):
    deltas = [each["delta"] for each in events if "output_text.delta" in str(each)]
    print(json.dumps({"ran": ran, "text": "".join(deltas), **seen}, default=str))
    ran.clear()
    events.clear()


def attempt(mode, agent, given="hello", **options):
    try:
        result = go(mode, agent, given, **options)
    except BaseException as error:
        return report(error=f"{type(error).__name__}: {error}", events=events)
    pending = [item.name for item in result.interruptions]
    history, usage = gist(result.to_input_list()), result.context_wrapper.usage
    sent = [gist(call.input) for call in getattr(agent.model, "calls", ())]
    report(final=result.final_output, history=history, pending=pending, sent=sent, events=events, usage=usage)
    return result
