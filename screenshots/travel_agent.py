"""A scripted agent that gets stuck. With the argument `mended`, its tool's error says what to do instead."""

import json
import sys
import time

import agent_hook

IS_MENDED = "mended" in sys.argv
SYSTEM = "You book trains. Confirm the date and the fare before you book."
TRAINS = [{"train": "ICE 571", "leaves": "08:24", "fare": 59.9}, {"train": "ICE 573", "leaves": "10:24", "fare": 44.9}]


@agent_hook.tool
def search_trains(origin: str, destination: str, date: str) -> list:
    time.sleep(0.3)
    return TRAINS


@agent_hook.tool
def book_seat(train: str, date: str) -> dict:
    time.sleep(0.2)
    if "-" not in date:
        return {"error": "date must be YYYY-MM-DD" if IS_MENDED else "invalid request"}
    return {"booking": "QX41T", "seat": "coach 7, 42"}


@agent_hook.model(name="scripted")
def ask(messages: list) -> dict:
    time.sleep(0.5)
    last, usage = messages[-1]["content"], {"input_tokens": 90 * len(messages), "output_tokens": 31}
    if "QX41T" in last or len(messages) > 11:
        said = "Booked: coach 7, seat 42." if "QX41T" in last else "Sorry, I could not book that train."
        return {"role": "assistant", "content": said, "usage": usage}
    name, args = "book_seat", {"train": "ICE 573", "date": "2027-03-14" if "YYYY" in last else "14 March"}
    if len(messages) == 2:
        name, args = "search_trains", {"origin": "Hamburg", "destination": "Basel", "date": "14 March"}
    call = {"id": f"call_{len(messages)}", "function": {"name": name, "arguments": json.dumps(args)}}
    return {"role": "assistant", "content": None, "tool_calls": [call], "usage": usage}


@agent_hook.step
def think(state):
    state["messages"].append(ask(state["messages"]))
    return state["messages"][-1].get("tool_calls")


@agent_hook.step
def act(state, call):
    result = globals()[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
    state["messages"].append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    state["tries"] += 1
    if "booking" in result:
        state["booking"], state["note"] = result, "The traveller has a seat on the 10:24."
    elif isinstance(result, list):
        state["note"] = "The traveller has no seat on the 10:24."


agent_hook.listen(name="travel_agent.py")
question = {"role": "user", "content": "Hamburg to Basel on 14 March, the cheapest morning train."}
trip = {"messages": [{"role": "system", "content": SYSTEM}, question], "tries": 0, "note": ""}
with agent_hook.run("booking", state=trip):
    while calls := think(trip):
        act(trip, calls[0])
    agent_hook.enter("reply")
