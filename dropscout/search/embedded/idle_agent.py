"""A script that takes the place of one of Ray's agents, and only waits for its raylet's end."""

import os
import time

if __name__ == "__main__":
    raylet = os.getppid()
    while os.getppid() == raylet:
        time.sleep(1)
