"""`run` against a server that takes 200 ms per reply, with 16 requests at once and with one.

    python timings/request_speed.py

The server is the tests' mock, on the loopback interface. The rate runs from the first request's
arrival to the last reply, so it holds reading, encoding and storing, and no start-up or scoring.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from machine import processor_name

from affectbench.synthetic import write_faces

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from mock_server import serving

REPLY_SECONDS, WORKERS = 0.2, 16


def measure(manifest: Path, out: Path, workers: int) -> tuple[int, float, float]:
    """The number of requests, their seconds, and the seconds of the whole process."""
    arrivals = []

    def reply_slowly(_: object) -> str:
        arrivals.append(time.perf_counter())
        time.sleep(REPLY_SECONDS)
        return "happiness"

    with serving(reply_slowly) as server:
        command = [sys.executable, "-m", "affectbench", "run", "custom/emotion", "--split", "all"]
        command += ["--data", str(manifest), "--out", str(out), "--workers", str(workers)]
        command += ["--model", "openai:mock", "--base-url", server.url]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        whole = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    return len(arrivals), max(arrivals) + REPLY_SECONDS - min(arrivals), whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--subjects", type=int, default=48, help="each has 7 drawn faces")
    subjects = parser.parse_args().subjects
    print(f"{processor_name()}; {REPLY_SECONDS * 1000:.0f} ms per reply\n")
    print(f"{'workers':>8}{'requests':>10}{'asking':>10}{'requests/s':>12}{'whole':>10}")
    times = []
    with tempfile.TemporaryDirectory() as folder:
        manifest = write_faces(Path(folder, "faces"), subjects=subjects, takes=1)
        for workers in (1, WORKERS):
            count, asking, whole = measure(manifest, Path(folder, f"run{workers}"), workers)
            print(f"{workers:8}{count:10}{asking:8.2f} s{count / asking:12.1f}{whole:8.2f} s")
            times.append((asking, whole))
    asking, whole = (one / many for one, many in zip(*times, strict=True))
    print(f"\n{WORKERS} over 1: {asking:.1f} times as fast (target 12), {whole:.1f} with start-up")


if __name__ == "__main__":
    main()
