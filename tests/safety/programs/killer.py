import json
import mmap
import os
import random
import signal
import time

import agent_hook
import agent_hook.adapters
import agent_hook.api.functions
import agent_hook.process.log_records
import agent_hook.process.session

progress = memoryview(mmap.mmap(-1, 16)).cast("q")
ENTERED, RETURNED = 0, 1


@agent_hook.tool
def work(n, text):
    progress[ENTERED] = n
    state["log"].append(n)
    time.sleep(0)
    return n * 2


chance = random.Random(8)
for number in range(100):
    state, progress[ENTERED], progress[RETURNED] = {"log": []}, 0, 0
    calls, delay = chance.randrange(1, 60), chance.uniform(0, 0.001)
    ready, tell = os.pipe()
    if (pid := os.fork()) == 0:
        os.environ.update(AGDBG_HOME=f"homes/{number}", AGDBG_DISK_CAP="64K" if number % 2 else "none")
        agent_hook.listen()
        with agent_hook.run("victim", state=state):
            for n in range(1, 1000):
                work(n, f"{n} " * (4000 if n % 7 == 0 else 1))
                progress[RETURNED] = n
                if n == calls:
                    os.write(tell, b"!")
            signal.pause()
    os.read(ready, 1)
    time.sleep(delay)
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    os.close(ready), os.close(tell)
    print(json.dumps([number, *progress]))
