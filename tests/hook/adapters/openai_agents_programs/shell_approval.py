import agents
from agents import Agent
from shop import MODES, attempt, ids, ran, script, verbatim


def run_command(request):
    ran.append(request.data.action.commands)
    raise OSError("no such file")


def command(text):
    call_id = f"call_{next(ids)}"
    item = {"type": "shell_call", "id": call_id, "call_id": call_id, "status": "completed"}
    return verbatim(mode, item | {"action": {"commands": [text]}})


for mode in MODES:
    shell = agents.ShellTool(executor=run_command, needs_approval=True)
    attempt(mode, Agent(name="Admin", tools=[shell], model=script(command("a"), command("b"), "Done.")))
