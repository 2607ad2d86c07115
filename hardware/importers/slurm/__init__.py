"""Slurm's nodes: from `scontrol show nodes`, from `sinfo`, or from slurm.conf with gres.conf.

Each of the three is turned into records as `scontrol` has them, which `nodes.describe` then reads.
"""
