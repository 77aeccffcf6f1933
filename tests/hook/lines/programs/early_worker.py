"""A child process that already runs when a debugger comes. Each input line is a job for it."""

import multiprocessing

import agent_hook


def square(number):
    return number * number  # square


@agent_hook.tool
def ping():
    return "pinged"


def work(word):
    return ping() if word == "ping" else square(int(word))


with multiprocessing.get_context("fork").Pool(1) as pool:
    print("ready", pool.apply(work, ["1"]))
    while word := input():
        print("got", pool.apply(work, [word]))
    pool.close()  # Leaving the block would kill the worker before it has answered the debugger.
    pool.join()
