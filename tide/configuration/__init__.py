"""The installation's settings as one YAML file.

`sections` says what the file holds, and which service saves each part. `writer` prints the file, `reader`
checks one and keeps its lines for errors, and `changes` applies it.
"""
