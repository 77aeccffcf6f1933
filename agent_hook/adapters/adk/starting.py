"""`start` for an agent, a workflow, an app or a runner. A thread is a session."""

from typing import Any

from google.adk.agents import BaseAgent
from google.adk.apps import App
from google.adk.runners import InMemoryRunner, Runner
from google.genai import types

from agent_hook import kit
from agent_hook.adapters.adk.adapter import adapter

_USER = "user"


@adapter.starts("google.adk.workflow:BaseNode", "google.adk.apps:App", "google.adk.runners:Runner")
def _agent(target: Any, **_: Any) -> "kit.Startable":
    role = "app" if isinstance(target, App) else "agent" if isinstance(target, BaseAgent) else "node"
    runner = target if isinstance(target, Runner) else InMemoryRunner(**{role: target})

    async def run(text: str, thread: kit.Thread) -> Any:
        sessions, session = runner.session_service, {"user_id": _USER, "session_id": thread.id}
        if await sessions.get_session(app_name=runner.app_name, **session) is None:
            await sessions.create_session(app_name=runner.app_name, **session)
        message = types.Content(role="user", parts=[types.Part(text=text)])
        said = [event.content async for event in runner.run_async(new_message=message, **session) if event.content]
        return "".join(part.text or "" for part in said[-1].parts or ()) if said else None

    return kit.Startable(run)
