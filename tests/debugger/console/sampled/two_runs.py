"""One model, asked in a run, in another beside it, in one inside it, and in a later one."""

import json
import threading

import agent_hook


@agent_hook.model
def ask(prompt, temperature=1):
    print(json.dumps([prompt, temperature]))


@agent_hook.tool
def pause():
    pass


def run(name):
    with agent_hook.run(name):
        ask(name)


go = threading.Event()
beside = threading.Thread(target=lambda: go.wait() and run("beside"))
beside.start()
with agent_hook.run("first"):
    ask("first")
    go.set()
    beside.join()
    run("inside")
    ask("first")
pause()
run("second")
