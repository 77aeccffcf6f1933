"""A server of sorts: its threads already run, inside their loops, when a debugger comes. Each input line is a job."""

import _thread
import contextlib
import queue
import sys
import threading

import agent_hook

jobs = queue.Queue()


def serve():
    served = 0

    def count():
        return served

    while job := jobs.get():
        with contextlib.suppress(Exception):
            served += 1  # serve
            print("served", job, count())


def other_tracer(frame, event, argument):
    return None


@agent_hook.tool
def ping():
    print("pinged")  # ping


agent_hook.listen()
worker = threading.Thread(target=serve)
worker.start()
print("ready")
while (word := input()) != "quit":
    if word == "trace":
        sys.settrace(other_tracer)
    elif word == "stray":
        _thread.start_new_thread(serve, ())
    elif word == "brief":
        _thread.start_new_thread(print, ("printed briefly",))
    elif word == "proper":
        threading.Thread(target=print, args=("printed properly",)).start()
    elif word == "ping":
        ping()
    elif word.startswith("job"):
        jobs.put(word)
    print("read", word)  # read
jobs.put(None)
jobs.put(None)
worker.join()
print("other tracer kept", sys.gettrace() is other_tracer)
