"""A workflow as a run, and each of its actions as a step."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from agent_actions.workflow.coordinator import AgentWorkflow
from agent_actions.workflow.executor import ActionExecutionResult, ActionExecutor

from agent_hook import kit
from agent_hook.adapters.agent_actions.adapter import adapter
from agent_hook.kit.records import STORE_VERSION, Actions, Records, version_problem

_NO_REPLAY = (
    "an agent-actions workflow cannot be replayed: it would rewrite its store, and really run its guards and "
    "batch jobs. It was not started. `agdbg open` shows a recording, or the workflow's agent_io folder."
)
_STATE_IS_STORED = {"set state": "the state is a copy of the store; hold at a model or tool call and `set result`"}
_OF_AN_ACTION = dict.fromkeys(
    ("set args", "set result", "return", "retry"),
    "an action reads and writes the store itself; hold at one of its model or tool calls instead",
)
_STORE_METHODS = (
    "list_source_files", "read_source", "list_target_files", "_read_target_raw", "get_disposition", "load_metadata",
)  # fmt: skip


class ActionFailed(Exception):
    """Never raised: agent-actions returns an action's failure, and goes on with the others."""


class _WorkflowRun:
    def __init__(self, workflow: AgentWorkflow, handle: kit.RunHandle, actions: Actions) -> None:
        self.handle = handle
        self._workflow = workflow
        self._actions = actions
        self._statuses = workflow.services.core.state_manager
        self._records = Records(handle, actions)
        self._shown: set[str] = set()

    def step(self, action: str) -> kit.Handle | None:
        self._show_earlier_work(self._actions.ancestors(action))
        self._shown.add(action)
        return kit.prepare(kit.Step(action, sources=self._actions.sources(action), refuses=_OF_AN_ACTION), self.handle)

    def _show_earlier_work(self, among: set[str]) -> None:
        """An action that an earlier run completed is not run again, but its records, failed ones too, still count."""
        for action in self._actions.needs:
            is_earlier = action in among and action not in self._shown and self._statuses.is_completed(action)
            if is_earlier and (step := self.step(action)):
                with _open(step):
                    self._records.summarize(step, self._settle(step) | {"from_earlier_run": True})
                step.end()

    def _settle(self, step: kit.Handle) -> dict[str, object]:
        """Records what the store now says of the action's records, and returns the step's result."""
        result = {"status": self._statuses.get_status(step.name).value, **(self._write_records(step) or {})}
        reason = self._statuses.get_status_details(step.name).get("skip_reason")
        return result | {"reason": reason} if reason and result["status"] == "skipped" else result

    @kit.shielded
    def _write_records(self, step: kit.Handle) -> dict[str, int]:
        # Closing a second connection would drop the process's locks on the file, so this uses the workflow's own.
        store, action = self._workflow.storage_backend, step.name
        if not adapter.require(store, *_STORE_METHODS, without="show what became of each record"):
            return {}
        if not self._actions.needs[action]:
            if problem := version_problem(store.load_metadata(STORE_VERSION)):
                step.note(f"the store {problem}")
            self._records.stage(row for file in store.list_source_files() for row in store.read_source(file))
        rows = (row for file in store.list_target_files(action) for row in store._read_target_raw(action, file))
        return self._records.write(step, rows, store.get_disposition(action))

    def end_step(self, step: kit.Handle, outcome: ActionExecutionResult) -> kit.Flow[None]:
        result = kit.shielded(self._settle)(step) or {}
        self._records.summarize(step, result)
        failure = None if outcome.success else ActionFailed(outcome.error or "no reason was given")
        yield step.failed(failure) if failure else step.after(result)
        step.end(failure)

    def end(self, outcome: object) -> kit.Flow[None]:
        failed = self._report(outcome)
        yield self.handle.after()
        self.handle.end(ActionFailed(", ".join(failed)) if failed else None)

    @kit.shielded
    def _report(self, outcome: object) -> list[str]:
        """Returns the actions that failed."""
        self._show_earlier_work(set(self._actions.needs))
        failed: list[str] = self._statuses.get_failed_actions(list(self._actions.needs))
        self._records.report("paused" if outcome is None else "failed" if failed else "success")
        return failed


@kit.shielded
def _new_run(workflow: AgentWorkflow) -> _WorkflowRun | None:
    levels, configs = workflow.services.core.action_level_orchestrator, workflow.action_configs
    if adapter.require(levels, "_direct_dependencies", without="draw the edges between actions"):
        needs = levels._direct_dependencies()
    else:
        needs = {action: [] for action in workflow.execution_order}
    clauses = {action: (configs[action].get("guard") or {}).get("clause") for action in needs}
    actions = Actions(needs, {action: clause for action, clause in clauses.items() if clause})
    spec = kit.Run(workflow.agent_name, graph=actions.graph(), implies_state=False, refuses_inside=_STATE_IS_STORED)
    if (handle := kit.prepare(spec)) is None:
        return None
    spec.owner = run = _WorkflowRun(workflow, handle, actions)
    return run


def _current_run() -> _WorkflowRun | None:
    call = kit.current()
    return call.owner if call and isinstance(call.owner, _WorkflowRun) else None


@contextlib.contextmanager
def _open(call: kit.Handle) -> Iterator[None]:
    """Begins the call, nests the block in it, and ends it if the block raises."""
    call.begin()
    try:
        with call.inside():
            yield
    except BaseException as error:
        call.end(error)
        raise


# `--fresh` empties the store in `__init__`, so a replay must be stopped before that.
@adapter.patch(AgentWorkflow, "__init__", without="refuse a replay")
def _refusing_replays(original: Callable[..., None]) -> Callable[..., None]:
    def init(self: AgentWorkflow, *args: Any, **kwargs: Any) -> None:
        if kit.is_replaying():
            kit.say(_NO_REPLAY)
            raise SystemExit(2)
        original(self, *args, **kwargs)

    return init


@adapter.patch(AgentWorkflow, "run", without="see its runs")
def _wrap_run(original: Callable[..., object]) -> Callable[..., object]:
    def run_workflow(self: AgentWorkflow, *args: Any, **kwargs: Any) -> object:
        if (run := _new_run(self)) is None:
            return original(self, *args, **kwargs)
        with _open(run.handle):
            outcome = original(self, *args, **kwargs)
            kit.follow(run.end(outcome))
        return outcome

    return run_workflow


@adapter.patch(AgentWorkflow, "async_run", without="see its runs")
def _wrap_async_run(original: Callable[..., Awaitable[object]]) -> Callable[..., Awaitable[object]]:
    async def run_workflow(self: AgentWorkflow, *args: Any, **kwargs: Any) -> object:
        if (run := _new_run(self)) is None:
            return await original(self, *args, **kwargs)
        with _open(run.handle):
            outcome = await original(self, *args, **kwargs)
            await kit.follow_async(run.end(outcome))
        return outcome

    return run_workflow


@adapter.patch(ActionExecutor, "execute_action_sync", without="see its actions")
def _wrap_action(original: Callable[..., ActionExecutionResult]) -> Callable[..., object]:
    def execute(self: ActionExecutor, action_name: str, *args: Any, **kwargs: Any) -> object:
        if (run := _current_run()) is None or (step := kit.shielded(run.step)(action_name)) is None:
            return original(self, action_name, *args, **kwargs)
        with _open(step):
            step.before().wait()
            outcome = original(self, action_name, *args, **kwargs)
            kit.follow(run.end_step(step, outcome))
        return outcome

    return execute


@adapter.patch(ActionExecutor, "execute_action_async", without="see its actions")
def _wrap_async_action(original: Callable[..., Awaitable[ActionExecutionResult]]) -> Callable[..., Awaitable[object]]:
    async def execute(self: ActionExecutor, action_name: str, *args: Any, **kwargs: Any) -> object:
        if (run := _current_run()) is None or (step := kit.shielded(run.step)(action_name)) is None:
            return await original(self, action_name, *args, **kwargs)
        with _open(step):
            await step.before()
            outcome = await original(self, action_name, *args, **kwargs)
            await kit.follow_async(run.end_step(step, outcome))
        return outcome

    return execute
