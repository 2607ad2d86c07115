"""A whole installation in one ZIP file, which either kind of database can restore.

manifest.json       the migrations that it was taken at, and each table's columns and number of rows
tables/NAME.jsonl   a JSON array per row
files/...           from the data folder: the secret key, and local replicas' output and exit codes
"""

from tide.backups.restoring import restore
from tide.backups.taking import take

__all__ = ["restore", "take"]
