"""The program behind `agdbg run FILE.py:OBJECT`. It imports the object, and runs it whenever the user says `start`.

program.py      puts the rest together
importing.py    finds the object, and the adapter that knows how to start it
functions.py    a plain function, which needs no adapter
runs.py         carries out each run, on the main thread or its loop, and says how it ended
commands.py     `start`, `threads`, `load`, and `fork` on a saved thread
"""
