import agents
from agents import Agent
from shop import go, ran, report, script, verbatim


class Editor:
    def create_file(self, operation):
        ran.append("patch")
        raise OSError("read-only")


def shell(request):
    ran.append("shell")
    request.ctx_wrapper.context["log"].append("shell")
    return "a.txt"


class Screen(agents.Computer):
    click = double_click = scroll = type = wait = move = keypress = drag = None

    def screenshot(self):
        return ran.append("screen") or "cGl4ZWxz"


class Hooks(agents.RunHooks):
    async def on_tool_end(self, context, agent, tool, result):
        context.context["log"].append(result)


asked = [
    {"type": "shell_call", "action": {"commands": ["ls"]}},
    {"type": "apply_patch_call", "operation": {"type": "create_file", "path": "a", "diff": "+a"}},
    {"type": "computer_call", "action": {"type": "screenshot"}, "pending_safety_checks": []},
]
tools = [agents.ShellTool(executor=shell), agents.ApplyPatchTool(Editor()), agents.ComputerTool(Screen())]
for mode in ("run", "streamed"):
    items = [each | {"id": each["type"], "call_id": each["type"], "status": "completed"} for each in asked]
    agent = Agent(name="Coder", tools=tools, model=script(*(verbatim(mode, each) for each in items), "Done."))
    result = go(mode, agent, context=(context := {"log": []}), hooks=Hooks())
    report(history=result.to_input_list(), context=context)
