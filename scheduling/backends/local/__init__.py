"""Tasks as processes on the host that their pool is bound to."""
