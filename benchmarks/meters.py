"""Measuring time and memory."""

import pickle
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

# A child inherits its parent's peak memory, so a small process in between starts each command.
METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(work: Callable[[], object], repeats: int = 5) -> float:
    """The median, after a run that warms up."""
    return statistics.median(timeit.repeat(work, "gc.enable()", number=1, repeat=repeats + 1)[1:])


def process(*command: object) -> tuple[float, float]:
    """The seconds and peak megabytes of Python with these arguments."""
    seconds, peak = subprocess.check_output([sys.executable, "-c", METER, sys.executable, *map(str, command)]).split()
    return float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def peak_megabytes(work: Callable[[], object], scratch: Path) -> float:
    """Of a process that does nothing else."""
    (scratch / "work").write_bytes(pickle.dumps(work, 5))
    return process("-c", "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))()", scratch / "work")[1]
