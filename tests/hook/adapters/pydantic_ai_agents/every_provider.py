import asyncio

from pydantic_ai import FinalResultEvent, PartDeltaEvent, PartEndEvent, PartStartEvent
from pydantic_ai.models import infer_model

from .chat_models import chat
from .driving import ENTRIES, drive, drive_async
from .ledger import Ledger, shop


async def count(ctx, events):
    async for event in events:
        ctx.deps.events += 1
        if isinstance(event, PartStartEvent | PartDeltaEvent | PartEndEvent | FinalResultEvent):
            print(event)


async def main():
    for model in (chat(), infer_model("openai-responses:gpt-4o"), infer_model("anthropic:claude-sonnet-4-5")):
        for entry in [entry for entry in ENTRIES if "sync" not in entry] + ["handler"]:
            ledger, options = Ledger(), {"event_stream_handler": count} if entry == "handler" else {}
            entry = "run" if options else entry
            output, result, seen = await drive_async(entry, shop, "Refund me.", model=model, deps=ledger, **options)
            print(entry, output, seen, ledger, result.usage)
            for reply in result.all_messages()[1::2]:
                print(reply.parts, reply.usage, reply.timestamp, reply.duration, *reply.provider_details.values())


for entry in ("run_sync", "run_stream_sync"):
    print(drive(entry, shop, "Refund me.", model=chat(), deps=Ledger())[0])
asyncio.run(main())
