"""Bundled agents that need no key and no network."""
