"""A paginated, filterable resource for each noun, under /api/v1."""
