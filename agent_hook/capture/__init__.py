"""Live objects to safe JSON, and edits back into live objects."""
