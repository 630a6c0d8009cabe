"""Importing this pauses the garbage collector, which takes a quarter of a worker's import time.

The embedded Ray's workers import it first of all, and `PackWorker` resumes the collector.
"""

import gc

gc.disable()
