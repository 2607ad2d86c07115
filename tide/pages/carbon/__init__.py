"""Each site's grid, what shifting work has saved, and the admins' settings for both."""
