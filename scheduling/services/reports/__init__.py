"""Figures derived from the ledger and the receipts.

`sources` reads rows and adds them up by month. `summary` keeps those sums for the settled past, so that
`usage` (the reports) and `occupancy` (the overview's chart) read only the rows that came since. `charges`
prices the same rows, for `statements`.
"""
