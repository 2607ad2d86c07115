"""A task's life from the moment that the queue records an attempt of it.

The tick only reads and writes the database (`steps`). Backends are spoken to by one job per pool (`sync`).
"""
