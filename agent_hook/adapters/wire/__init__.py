"""The bare `openai` and `anthropic` clients. One generator made both, so one adapter serves them.

A request and its reply are handled as the JSON that goes over the wire. An edited reply is parsed again by the
client itself, so the program gets the type it asked for.
"""
