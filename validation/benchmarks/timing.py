"""How a job is timed. peers.R does the same for R."""

import time

REPEAT_FOR_SECONDS, LONGEST_REPEATED, MOST_REPEATS = 0.5, 3, 50
LOOP_BUDGET = 3
_skipped = []


def each(items, job):
    """A peer's loop that would take minutes stops early, and is charged for the rest at the same rate."""
    start, done = time.perf_counter(), []
    for item in items:
        done.append(job(item))
        if (spent := time.perf_counter() - start) > LOOP_BUDGET:
            _skipped.append(spent * (len(items) / len(done) - 1))
            break
    return done


def best_time(job):
    """The first call also pays for imports, so it stands alone only when the job is too long to repeat."""
    times = []
    while not times or (
        sum(times[1:]) < REPEAT_FOR_SECONDS and min(times) < LONGEST_REPEATED and len(times) < MOST_REPEATS
    ):
        _skipped.clear()
        start = time.perf_counter()
        answer = job()
        times.append(time.perf_counter() - start + sum(_skipped))
    return {"seconds": min(times), "scaled": any(_skipped), "answer": answer}
