"""The queue in the database: `planning` is the tick's step, `controls` and `overview` are for operators."""
