"""What `agdbg export` writes. Recorded text is only ever data in it."""
