"""Times whole processes, and prints the results as rows of a Markdown table."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

PRODUCT = (sys.executable, "-m", "stream_imputer")


@dataclass(frozen=True, order=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


def cost(*command, repeats=3):
    """The run with the median wall time. A child's peak memory starts at its parent's, so keep the caller small."""
    costs = []
    for _ in range(repeats):
        started = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"failed: {command}")
        costs.append(Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return sorted(costs)[len(costs) // 2]


def python(code, *arguments, repeats=3):
    return cost(sys.executable, "-c", code, *arguments, repeats=repeats)


def header():
    print("| work | wall s | CPU s | peak MB | compared |\n|---|---|---|---|---|", flush=True)


def row(work, spent, compared=""):
    print(f"| {work} | {spent.wall_s:.2f} | {spent.cpu_s:.2f} | {spent.peak_mb:.0f} | {compared} |", flush=True)
    return spent
