import asyncio
import sys

from decorated import ask_in_pieces, converse, converse_async

import agent_hook

with agent_hook.run("support"):
    match sys.argv[1]:
        case "sync":
            print("ANSWER", converse())
        case "async":
            print("ANSWER", asyncio.run(converse_async()))
        case "streamed":
            print("ANSWER", converse(lambda *words: "".join(ask_in_pieces(*words))))
