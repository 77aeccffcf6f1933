"""Runs its tool on a thread, and stops waiting for it when the test makes a file."""

import os
import threading

from talk import converse


def refund(order, amount):
    print("RAN", amount)


def with_a_time_limit(**args):
    worker = threading.Thread(target=refund, kwargs=args)
    worker.start()
    while not os.path.exists("give up"):
        worker.join(0.02)
    return "timed out"


converse(with_a_time_limit)
