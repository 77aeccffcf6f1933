"""Two turns on each kind of stored session, with the program's own writes before and between them."""

import asyncio
import json
from pathlib import Path

from agents import Agent, SQLiteSession
from agents.memory import OpenAIResponsesCompactionSession
from shop import gist, go, report, script


class InAFile:
    """A session needs no base class."""

    session_id, path = "ann", Path("own.json")

    async def get_items(self, limit=None):
        return json.loads(self.path.read_text()) if self.path.exists() else []

    async def add_items(self, items):
        self.path.write_text(json.dumps([*await self.get_items(), *items]))

    async def pop_item(self):
        *rest, last = await self.get_items()
        self.path.write_text(json.dumps(rest))
        return last

    async def clear_session(self):
        self.path.unlink()


def talk(session):
    agent = Agent(name="Clerk", model=script("one", "two"))
    go("sync", agent, "first", session=session)
    taken = asyncio.run(session.pop_item())
    go("streamed", agent, "second", session=session)
    report(taken=gist([taken]), items=gist(asyncio.run(session.get_items())))


seeded = SQLiteSession("ann", "chat.db")
asyncio.run(seeded.pop_item())
asyncio.run(seeded.add_items([{"role": "user", "content": "seed"}]))
asyncio.run(seeded.get_items(limit=1))
talk(seeded)
talk(OpenAIResponsesCompactionSession("bob", SQLiteSession("bob", "chat.db")))
talk(InAFile())
