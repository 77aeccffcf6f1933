"""`agdbg run`: starting a program with the hook on."""
