"""State machine libraries. Each machine is a run, each transition a step, and a machine at rest is idle."""
