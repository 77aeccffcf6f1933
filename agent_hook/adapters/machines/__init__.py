"""State machine libraries. `agent_hook.kit.statecharts` makes runs, steps and rests of what their adapters tell it."""
