"""Slurm clusters. Slurm stays the scheduler: bookings become its reservations, and tasks its jobs."""
