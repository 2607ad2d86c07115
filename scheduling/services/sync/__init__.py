"""Keeping the database and the backends in step.

`loop` calls the backends, in a job for each host or cluster. Agents call us: a workstation's is answered by
`exchange`, and that of a cluster with its own scheduler by `delegation`.
"""
