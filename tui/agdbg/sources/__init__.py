"""Where events come from: a live process or a recording.

A source mends gaps and damaged lines with stand-in events. The model then reads one plain recording, and an export
keeps the marks.
"""
