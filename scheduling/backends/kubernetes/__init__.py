"""Replicas as pods. The API's objects are plain dictionaries here, in its own spelling."""
