"""What exists once in a process whose hook is on.

`switch.py` turns the hook on and makes the `Session`: a journal, a gate, a server, and perhaps a replay. `server.py`
streams the journal to each client, and `dispatch.py` takes their commands to the gate or to a hold.
`adapter_loading.py` brings in an adapter when its framework is imported. The rest follows the process through Ctrl-C,
logging, warnings, faults and its exit.
"""
