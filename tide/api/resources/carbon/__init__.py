"""Sites' grids, receipts and their totals, and the admins' settings."""
