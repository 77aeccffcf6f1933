"""A scripted model, and `drive`, which runs an agent through one entry point and also returns all that it streamed."""

import asyncio

from pydantic_ai import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

ENTRIES = ("run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter", "iter_streamed")


def parts(messages):
    return [part for message in messages for part in message.parts]


def scripted(*wanted, streams=True):
    "Asks for these tools, and then says what it was told since."

    def answer(messages, info):
        if not any(isinstance(message, ModelResponse) for message in messages) and wanted:
            return ModelResponse([ToolCallPart(name, args, f"id{n}") for n, (name, args) in enumerate(wanted)])
        heard = [str(part.content) for part in parts(messages) if part.part_kind != "tool-call"]
        return ModelResponse([TextPart(" | ".join(heard))])

    async def stream(messages, info):
        for n, part in enumerate(answer(messages, info).parts):
            if isinstance(part, ToolCallPart):
                yield {n: DeltaToolCall(part.tool_name, part.args_as_json_str(), tool_call_id=part.tool_call_id)}
            else:
                for start in range(0, len(part.content), 8):
                    yield part.content[start : start + 8]

    return FunctionModel(answer, stream_function=stream if streams else None, model_name="small")


async def drive_async(entry, agent, *args, **options):
    seen = []
    if entry == "run":
        result = await agent.run(*args, **options)
    elif entry == "run_stream":
        async with agent.run_stream(*args, **options) as result:
            seen = [repr(output) async for output in result.stream_output(debounce_by=None)]
            return await result.get_output(), result, seen
    elif entry == "run_stream_events":
        async with agent.run_stream_events(*args, **options) as events:
            async for event in events:
                seen.append((event.event_kind, repr(getattr(event, "delta", None))))
        result = event.result
    else:
        async with agent.iter(*args, **options) as run:
            async for node in run:
                seen.append(type(node).__name__)
                if entry == "iter_streamed" and hasattr(node, "stream"):
                    async with node.stream(run.ctx) as events:
                        seen += [event.event_kind async for event in events]
        result = run.result
    return result.output, result, seen


def drive(entry, agent, *args, **options):
    if entry == "run_sync":
        result = agent.run_sync(*args, **options)
        return result.output, result, []
    if entry == "run_stream_sync":
        with agent.run_stream_sync(*args, **options) as result:
            return result.get_output(), result, []
    return asyncio.run(drive_async(entry, agent, *args, **options))
