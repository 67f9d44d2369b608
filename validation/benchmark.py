"""Time eaastats beside its fastest peer, on the same simulated input, and check that the answers agree.

python validation/benchmark.py [--sizes small,usual,larger,large,awkward] [WORD ...]    # WORD: only cases so named

Each side runs in its own process, on an otherwise idle machine. It needs R with the packages in benchmarks/peers.R.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks import all_cases

REPEAT_FOR_SECONDS = 0.7


def best_time(job):
    """The first call also pays for imports, so it counts only when the job is too long to repeat."""
    times = []
    while not times or (sum(times[1:]) < REPEAT_FOR_SECONDS and min(times) < 5 and len(times) < 30):
        start = time.perf_counter()
        answer = job()
        times.append(time.perf_counter() - start)
    return min(times), answer


def work(name, side, folder):
    case = all_cases()[name]
    seconds, answer = best_time((case.ours if side == "ours" else case.peer)(Path(folder)))
    status = Path("/proc/self/status").read_text()
    own = int(status.partition("VmHWM:")[2].split()[0])
    peak = max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024
    print(json.dumps({"seconds": seconds, "answer": np.ravel(answer).astype(float).tolist(), "megabytes": peak}))


def run(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, cwd=Path(__file__).parent)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def compare(case, size):
    with tempfile.TemporaryDirectory() as folder:
        case.prepare(Path(folder), **case.sizes[size])
        ours = run(sys.executable, Path(__file__).name, "--work", case.name, "ours", folder)
        if isinstance(case.peer, str):
            peer = run("Rscript", "benchmarks/peers.R", case.peer, folder)
        else:
            peer = run(sys.executable, Path(__file__).name, "--work", case.name, "peer", folder)
    theirs = np.array(peer["answer"], float, ndmin=1)
    difference = case.difference(np.array(ours["answer"])[: len(theirs)], theirs)
    shape = ", ".join(f"{key} {value:,}" if value is not True else key for key, value in case.sizes[size].items())
    scaled = "*" if peer.get("share", 1) < 1 else ""
    print(
        f"| {case.name} | {case.peer_name} | {shape} | {ours['seconds']:.3g} | {peer['seconds']:.3g}{scaled} "
        f"| {peer['seconds'] / ours['seconds']:.1f} | {ours['megabytes']:.0f} | {difference:.0e} |",
        flush=True,
    )
    return difference <= case.tolerance


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sizes", default="small,usual,larger,large,awkward")
    parser.add_argument("--work", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.work:
        return work(*arguments.work)
    print(
        "| Job | Peer | Input | Ours (s) | Peer (s) | Ratio | Our peak (MB) | Answers differ by |\n" + "|---" * 8 + "|"
    )
    cases = [
        case for name, case in all_cases().items() if not arguments.words or any(w in name for w in arguments.words)
    ]
    differing = [
        case.name
        for case in cases
        for size in arguments.sizes.split(",")
        if size in case.sizes and not compare(case, size)
    ]
    return f"The answers differ: {differing}" if differing else 0


if __name__ == "__main__":
    sys.exit(main())
