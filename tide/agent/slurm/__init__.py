"""The agent's driver for Slurm, on a login or controller node.

It passes on what Slurm's commands print, and the server decides. The agent holds the server to two limits:
it touches only reservations and jobs that bear this cluster's prefix, and submits jobs as their owners.
"""
