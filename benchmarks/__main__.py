"""Time every feature through each interface, beside its baseline or its floor.

    python -m benchmarks [--only PART...]

All input is simulated. Exits with 1 if a part fails or misses a target.
"""

import subprocess
import sys
from functools import partial

from benchmarks.harness import run_parts

MODULES = {
    "commands": [],
    "kernels": [],
    "reading": [],
    "backfill": [],
    "report": [],
    "stream": ["--skip", "latency", "soak", "flink"],
    "capacity": [],
}


def run(name):
    print(f"\n## {name}\n", flush=True)
    return not subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *MODULES[name]])


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, {name: partial(run, name) for name in MODULES}))
