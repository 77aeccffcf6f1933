"""A crew, or an agent that is kicked off alone, is a run. An agent's work on a task is a step named after its role."""

import inspect
import itertools
from typing import Any

from crewai import Process
from crewai.agent.core import is_inside_event_loop
from crewai.core.providers.human_input import SyncHumanInputProvider, get_provider

from agent_hook import kit
from agent_hook.adapters.crewai import tools
from agent_hook.adapters.crewai.adapter import adapter
from agent_hook.kit import clocks, unseen

_AS_TEXT = kit.Codec(dump=lambda output: getattr(output, "raw", output))
_FIXED = dict.fromkeys(("set args", "set result", "return", "retry"), "change an agent's step or a tool inside it")
_TASK_IS_FIXED = {"set args": "the task is shown for reference; `break model` holds the prompt, which can be edited"}


class _Kickoff:
    """The owner of a run."""

    def __init__(self, crew: Any = None) -> None:
        self._undrawn = crew
        self._edges: set[tuple[str, str]] = set()

    def draw_crew(self, run: kit.RunHandle) -> None:
        """At the first step, because only by then has CrewAI put the inputs into the roles and made the manager."""
        crew, self._undrawn = self._undrawn, None
        if crew is None:
            return
        if crew.process == Process.hierarchical:
            first = last = _role(crew.manager_agent)
            links = [pair for role in map(_role, crew.agents) for pair in ((first, role), (role, first))]
        else:
            order = [_role(task.agent) for task in crew.tasks if task.agent is not None]
            first, last, links = order[0], order[-1], list(dict.fromkeys(itertools.pairwise(order)))
        roles = dict.fromkeys([first, *itertools.chain(*links)])
        nodes = [kit.Node(id=role, name=role, initial=role == first, final=role == last) for role in roles]
        run.declare(kit.Graph(nodes=nodes, edges=[kit.Edge(source=source, target=target) for source, target in links]))

    def draw_tools(self, run: kit.RunHandle, role: str, names: list[str]) -> None:
        nodes = [
            kit.Node(id=f"tool:{name}", name=name, kind="tool") for name in names if (role, name) not in self._edges
        ]
        self._edges.update((role, name) for name in names)
        if nodes:
            run.declare(kit.Graph(nodes=nodes, edges=[kit.Edge(source=role, target=node.id) for node in nodes]))


def _role(agent: Any) -> str:
    return " ".join(agent.role.split())


@adapter.wrap("crewai:Crew", "kickoff", "akickoff")
def _crew(crew: Any, inputs: Any = None, *_: Any, **__: Any) -> kit.Run | None:
    if crew.stream:  # That call only starts the stream, which kicks the crew off again.
        return None
    return kit.Run(crew.name or "crew", {"inputs": inputs}, owner=_Kickoff(crew), result=_AS_TEXT, refuses=_FIXED)


@adapter.wrap("crewai:Agent", "kickoff_async")
def _lone_agent(agent: Any, messages: Any, *_: Any, **__: Any) -> kit.Run:
    graph = kit.Graph(nodes=[kit.Node(id=_role(agent), name=_role(agent), kind="run", initial=True)])
    return kit.Run(_role(agent), {"messages": messages}, owner=_Kickoff(), graph=graph, result=_AS_TEXT, refuses=_FIXED)


@adapter.wrap("crewai:Agent", "kickoff")
def _lone_agent_blocking(agent: Any, messages: Any, *_: Any, **__: Any) -> kit.Run | None:
    """On an event loop, CrewAI returns the coroutine of `kickoff_async` instead."""
    return None if is_inside_event_loop() else _lone_agent(agent, messages)


@adapter.wrap("crewai:Agent", "execute_task", "aexecute_task")
def _turn(agent: Any, task: Any, *_: Any, **__: Any) -> kit.Step:
    if (found := kit.enclosing(_Kickoff)) is not None:
        found.owner.draw_crew(found.run)
    names = [task.name] if task.name else []
    return kit.Step(_role(agent), {"task": task.description}, other_names=names, refuses=_TASK_IS_FIXED)


@kit.shielded
def _begin_work(executor: Any, inputs: Any = None, *_: Any, **__: Any) -> unseen.ModelTurn | None:
    if (around := kit.current()) is None:
        return None
    listed = [tools.listing(tool) for tool in executor.original_tools]
    around.run.offer_tools(listed)
    if isinstance(around.run.owner, _Kickoff):
        around.run.owner.draw_tools(around.run, _role(executor.agent), [each.name for each in listed])
    if (inputs or {}).get("ask_for_human_input") and not isinstance(get_provider(), SyncHumanInputProvider):
        unseen.tell_unheld("interrupt", "the questions of the program's own HumanInputProvider")
    return unseen.ModelTurn()


@adapter.patch("crewai.agents.agent_executor:AgentExecutor", "invoke", "invoke_async", without="see an agent's tools")
def _executing(original: Any) -> Any:
    """Only here is the list of tools whole: CrewAI adds those for delegation, memory and MCP to the agent's own."""

    def invoke(executor: Any, *args: Any, **options: Any) -> Any:
        turn = _begin_work(executor, *args, **options)
        result = original(executor, *args, **options)
        if turn and not inspect.isawaitable(result):  # On an event loop, it is the coroutine of `invoke_async`.
            turn.answered(_role(executor.agent))
        return result

    async def invoke_async(executor: Any, *args: Any, **options: Any) -> Any:
        turn = _begin_work(executor, *args, **options)
        result = await original(executor, *args, **options)
        if turn:
            turn.answered(_role(executor.agent))
        return result

    return invoke_async if inspect.iscoroutinefunction(original) else invoke


@adapter.patch(
    SyncHumanInputProvider, "_prompt_input", "_prompt_input_async", without="answer `human_input`", still_holds=True
)
def _prompting(original: Any) -> Any:
    def ask(call: kit.Handle) -> kit.Pending[list[kit.Event | None]]:
        question = "Approve the agent's answer, or send feedback for it to work on."
        return call.ask(kit.Interrupt({"approve": None, "feedback": str}, question))

    def prompt(*args: Any, **options: Any) -> Any:
        [event] = ask(call).wait() if (call := kit.current()) else [None]
        return original(*args, **options) if event is None else event.data or ""

    async def prompt_async(*args: Any, **options: Any) -> Any:
        [event] = await ask(call) if (call := kit.current()) else [None]
        return await original(*args, **options) if event is None else event.data or ""

    return prompt_async if inspect.iscoroutinefunction(original) else prompt


for _name, _module in {"asyncio": clocks.ASYNCIO, "concurrent": clocks.CONCURRENT}.items():
    adapter.replace("crewai.agent.core", _name, _module, without="stop max_execution_time in a hold", still_holds=True)
