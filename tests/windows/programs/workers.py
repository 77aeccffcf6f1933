import multiprocessing

import agent_hook


@agent_hook.tool
def square(number):
    with open(f"ran-{number}.txt", "w"):
        return number * number


def work(number):
    with agent_hook.run(f"task {number}"):
        return square(number)


if __name__ == "__main__":
    with agent_hook.run("all"), multiprocessing.Pool(2) as pool:
        print(pool.map(work, range(6), chunksize=1))
