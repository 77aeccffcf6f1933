"""A conversation that grows, with a prompt whose first line changes. The model prints what it is sent."""

import json

import agent_hook


@agent_hook.model
def ask(messages, temperature=1):
    # One write, since samples run at once.
    print(json.dumps([temperature, *(each["content"] for each in messages)]) + "\n", end="")
    return "fine"


history = [{"role": "user", "content": "example"}]
for turn in range(3):
    history.append({"role": "user", "content": f"turn {turn}"})
    ask([{"role": "system", "content": f"It is day {turn}.\nBe brief.\nNever guess."}, *history])
ask([{"role": "system", "content": "You judge."}, {"role": "user", "content": "Was it good?"}])
