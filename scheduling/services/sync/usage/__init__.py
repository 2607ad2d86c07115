"""The real use of GPUs, from the readings that reporters and agents post."""
