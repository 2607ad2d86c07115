"""The first screen: capacity and use, what needs attention, and the viewer's own work."""
