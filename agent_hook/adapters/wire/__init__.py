"""Model calls, read where they pass an HTTP client, whichever SDK makes them.

`transports/` has one module for each client. It turns a request into an `Exchange`, which `round_trip.py` takes through
a `kit.turns.Turn`. `framings/` cuts a stream's bytes into events, and `dialects/` knows what requests, replies and
events mean. While nothing is changed, the program gets the client's own response, with the bytes that the provider
sent. An edited or replayed reply is written as bytes again, so the SDK above parses it as it would a real one.
"""
