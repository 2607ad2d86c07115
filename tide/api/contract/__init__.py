"""The four operations that the separate frontend relies on. Their shapes are fixed."""
