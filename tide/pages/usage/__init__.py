"""What servers that people log in to are really doing, and the admins' set-up for it."""
