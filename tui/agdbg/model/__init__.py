"""Events to runs, calls, states and diffs. Nothing here knows of the screen."""
