"""Other tools' traces, turned into the events that the hook would have written."""
