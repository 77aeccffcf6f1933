"""Keeps beside a captured value what a replay needs to make the live object again.

JSON alone would turn an `Order` into a dict. So `describing.py` notes the classes while recording, and `reviving.py`
rebuilds them from those that the program has loaded. Nothing is pickled, since loading a pickle runs code.
`transcripts.py` is the one format for the chunks of a stream.
"""
