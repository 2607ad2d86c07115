"""The queue in the database: `cycle` is the tick's step, `controls` and `overview` are for operators."""
