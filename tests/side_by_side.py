"""Run pytest in several processes, each with a share of the tests, where xdist is not installed."""

import os
import subprocess
import sys

if __name__ == "__main__":
    count = max(1, min(12, (os.cpu_count() or 1) - 1))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *sys.argv[1:]]
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    runs = [
        subprocess.Popen([*command, f"--share={place}/{count}"], env=environment)
        for place in range(count)
    ]
    sys.exit(any([run.wait() for run in runs]))  # noqa: C419 (wait for all)
