import time

from shop import main

main(int(input("amount → ")))
try:
    print("resting")
    while True:
        time.sleep(0.05)
except KeyboardInterrupt:
    print("interrupted")
