"""The files under agdbg's home folder (`home.py`), which the hook writes and the debugger reads.

`journal.py` appends a process's events to its recording, `recording_files.py` knows a recording's segments, and
`retention.py` keeps them all under the disk cap. A live process announces itself with a locked file (`discovery.py`).
What differs between systems is in `posix.py` and `windows.py`.
"""
