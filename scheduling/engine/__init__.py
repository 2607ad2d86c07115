"""Every decision, as plain Python: a snapshot and `now` go in, decisions with reasons come out."""
