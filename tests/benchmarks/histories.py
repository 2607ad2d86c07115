"""A made-up history like a supercomputer's: whole nodes, tight limits, and most work in very large jobs."""

import random
from datetime import UTC, datetime, timedelta

NODES, USERS, JOBS, LOAD = 64, 60, 3000, 0.8
SIZES = {1: 22, 2: 26, 4: 20, 8: 13, 16: 10, 32: 5, 48: 2, 64: 2}  # nodes, and how often


def habit(rng):
    """A size, a limit in hours, and the part of it that is usually needed."""
    (nodes,) = rng.choices(list(SIZES), list(SIZES.values()))
    limits = (0.5, 1, 1, 3) if nodes < 2 else (1, 3, 3, 6) if nodes < 8 else (1, 3, 6, 9, 12, 24)
    return nodes, rng.choice(limits), rng.uniform(0.2, 1)


def jobs(rng):
    """They come in batches, a few people submit most, and a fifth fail early. Times are from 0 to 1."""
    habits = [[habit(rng) for _ in range(3)] for _ in range(USERS)]
    while True:
        (user,) = rng.choices(range(USERS), [1 / (rank + 3) for rank in range(USERS)])
        (nodes, limit_h, usual), when = rng.choice(habits[user]), rng.random()
        for _ in range(min(int(rng.paretovariate(1.3)), max(2, 60 // nodes))):
            used = rng.uniform(0.002, 0.05) if rng.random() < 0.2 else usual * rng.lognormvariate(0, 0.3)
            yield when, user, round(min(used, 1) * limit_h * 3600), round(limit_h * 3600), nodes


def write_large_jobs(folder, seed):
    made = jobs(random.Random(seed))
    rows = sorted((next(made) for _ in range(JOBS)), key=lambda row: row[0])
    span = timedelta(seconds=sum(run_s * nodes for _, _, run_s, _, nodes in rows) / NODES / LOAD)
    first = datetime(2030, 1, 1, tzinfo=UTC)
    files = {
        "sites": ["name,pue,carbon_file", "main,1,"],
        "nodes": ["name,site,gpus,gpu_watts,cpus,memory_gb"]
        + [f"n{n},main,8,300,48,384" for n in range(NODES)],
        "tasks": ["name,group,priority,submit,duration_s,limit_s,replicas,gpus_each,sites"]
        + [
            f"t{n},g{user},normal,{(first + when * span).isoformat()},{run_s},{limit_s},{nodes},8,main"
            for n, (when, user, run_s, limit_s, nodes) in enumerate(rows)
        ],
    }
    folder.mkdir()
    for name, lines in files.items():
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return folder
