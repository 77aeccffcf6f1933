from typing import Annotated

from langgraph.types import Command
from pydantic import BaseModel

from tests.hook.adapters.langgraph_agents.basics import Scripted, chain, out


def add(old, new):
    out("reduced", old, new)
    return old + new


class Desk(BaseModel):
    tier: str
    limit: int
    turns: Annotated[int, add]


def talk(state):
    Scripted().invoke("hi")
    return Command(update={"tier": state.tier, "turns": 2})


out(chain(Desk, talk).invoke({"tier": "plain", "limit": 1, "turns": 1}))
