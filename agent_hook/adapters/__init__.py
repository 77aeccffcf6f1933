"""One package for each framework. Each imports only `agent_hook.kit`, and is loaded through its entry point."""
