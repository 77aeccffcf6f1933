"""The vocabulary that the hook and the debugger share. Nothing here does I/O."""
