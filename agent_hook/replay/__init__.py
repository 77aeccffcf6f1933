"""Answers a program's calls from a recording, or from a test's script, instead of running them."""
