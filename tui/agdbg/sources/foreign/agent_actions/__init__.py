"""The `agent_io` folder of an agent-actions workflow: its log and its store, as one run."""
