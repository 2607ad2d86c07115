ROOT = "/api/compute-tide"
MINIMAL = {"Prefer": "return=minimal"}


def form(**changes):
    """A body for createReservation: two GPUs of "main" on the tests' Monday morning."""
    return {
        "applicant": "the applicant",
        "department": "research",
        "project": "vision",
        "taskType": "training",
        "poolId": "main",
        "gpuCount": 2,
        "cpuCount": 8,
        "memoryGb": 32,
        "nodeCount": 1,
        "startAt": "2030-01-07T10:00:00Z",
        "endAt": "2030-01-07T12:00:00Z",
    } | changes
