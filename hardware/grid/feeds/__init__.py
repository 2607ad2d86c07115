"""Clients of the carbon-intensity providers. Each is given its address, and returns `Readings`."""
