"""Readers of inventory files. Each yields `NodeDescription`s; `formats` picks the reader for a file."""
