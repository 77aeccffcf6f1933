"""Sends a decorated function to another process, by value as Ray and Dask do, and by name."""

import pickle
import subprocess
import sys

import cloudpickle

import agent_hook


@agent_hook.tool
def factorial(n: int) -> int:
    return n * factorial(n - 1) if n else 1


factorial(1)
assert pickle.loads(pickle.dumps(factorial)) is factorial
worker = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(4))"
subprocess.run([sys.executable, "-c", worker], input=cloudpickle.dumps(factorial), check=True)
