"""A child process that makes no call of an agent. The first argument is the way to start it."""

import multiprocessing
import sys


def square(number):
    return number * number  # square


if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print(pool.apply(square, [3]))
        pool.close()  # Leaving the block would kill the worker before it has answered the debugger.
        pool.join()
