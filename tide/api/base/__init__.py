"""What every API route has in common: who is asking, what a body may be, and how errors look."""
