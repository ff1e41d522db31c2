"""The two servers, on loopback. Name some of spamc, http and endurance to run only those."""

import asyncio
import itertools
import json
import lzma
import random
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks import mail
from benchmarks.data import locate
from benchmarks.timing import chosen, duration, one_thread, report
from tallybayes import NaiveBayesCV, load
from tests.servers import serving

TOKEN = "benchmark"


def cpu_time(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def spamc(folder):
    """Each of 1,000 messages that were not learnt gets a process, as at delivery."""
    messages = mail.unpack(folder / "corpus")
    ours, peer = mail.Ours(folder), mail.Bogofilter(folder)
    for program, label in itertools.product((ours, peer), ("spam", "ham")):
        program.learn([m.path for m in messages if m.fold and m.label == label], label)
    ours.filter.close()
    paths = random.Random(0).sample([m.path for m in messages if not m.fold], 1000)
    with serving("mail", "serve", "--port", 0, "--db", ours.filter.db) as server:
        commands = [
            ["spamc", "-x", "-s", "50000000", "-d", "127.0.0.1", "-p", str(server.port)],
            ["bogofilter", "-C", "-d", folder, "-ep"],
        ]
        cpu, elapsed = np.array([-cpu_time(server), 0]), [[], []]
        for path, (i, command) in itertools.product(paths, enumerate(commands)):
            with path.open("rb") as file:
                before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
                subprocess.run(command, stdin=file, stdout=subprocess.DEVNULL, check=True)
                elapsed[i].append(time.perf_counter() - start)
                cpu[i] += sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
        cpu[0] += cpu_time(server)
    for clock, (mine, theirs) in [
        ("CPU time with the server's", cpu / len(paths)),
        ("median elapsed time", np.median(elapsed, axis=1)),
    ]:
        detail = f"{duration(mine)} against {duration(theirs)}"
        report(f"spamc over bogofilter: {clock}", mine / theirs, detail)


def banking77(folder):
    """Save a tuned model, and give its path and the test rows."""
    with lzma.open(locate("short-text/banking77.jsonl.xz"), "rt", encoding="utf-8") as lines:
        rows = {"train": [], "test": []}
        for row in map(json.loads, lines):
            rows[row["split"]].append({"text": row["text"], "label": row["label"]})
    path = folder / "banking77.tally"
    if not path.exists():
        NaiveBayesCV().fit(rows["train"], "label").save(path)
    return path, rows["test"]


def encoded(endpoint, row):
    body = json.dumps({"rows": [row]}).encode()
    head = f"POST {endpoint} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    return (
        f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


def send(server, requests, n_clients):
    """Share requests among clients that each wait for an answer, and count those that failed."""
    waiting = iter(requests)

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        n_errors = 0
        for request in waiting:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            n_errors += not head.startswith(b"HTTP/1.1 200")
        writer.close()
        return n_errors

    async def clients():
        return sum(await asyncio.gather(*(client() for _ in range(n_clients))))

    return asyncio.run(clients())


def http(folder):
    path, rows = banking77(folder)
    requests = [encoded("/predict", {"text": row["text"]}) for row in rows] * 2
    with (
        serving("serve", path, "--port", 0) as ours,
        serving(module="benchmarks.empty_server") as empty,
    ):
        for n_clients in (32, 1):
            times = np.zeros((3, 2, 2))
            for turn, (i, server) in itertools.product(times, enumerate((ours, empty))):
                before = time.perf_counter(), cpu_time(server)
                assert not send(server, requests, n_clients)
                turn[i] = time.perf_counter() - before[0], cpu_time(server) - before[1]
            rates = len(requests) / times.min(axis=0)
            for clock, (mine, theirs) in zip(("second", "CPU second"), rates.T, strict=True):
                work = f"Requests a {clock} over an empty handler's, {n_clients} at once"
                report(work, mine / theirs, f"{mine:,.0f} against {theirs:,.0f}")


def endurance(folder):
    """Of 100,000 requests from 32 clients, one in 100 learns a row."""
    path, rows = banking77(folder)
    before = load(path).class_count_.sum()
    numbered = zip(range(10_000), itertools.cycle(rows))
    requests = [encoded("/predict" if i % 100 else "/learn", row) for i, row in numbered]
    n_errors, memory = 0, []
    with serving("serve", path, "--port", 0, "--learn", token=TOKEN) as server:
        for _ in range(10):
            n_errors += send(server, requests, 32)
            memory.append(psutil.Process(server.process.pid).memory_info().rss / 2**20)
    # The server has been killed by now.
    report("Errors in 100,000 requests", n_errors, unit="")
    report("Rows lost, of 1,000 learnt", before + 1000 - load(path).class_count_.sum(), unit="")
    detail = f"MiB after each tenth: {' '.join(f'{each:.0f}' for each in memory)}"
    report("Memory at the end, over that after a fifth", memory[-1] / memory[1], detail)


def main():
    one_thread()
    with tempfile.TemporaryDirectory() as folder:
        for part in chosen(spamc, http, endurance):
            part(Path(folder))


if __name__ == "__main__":
    main()
