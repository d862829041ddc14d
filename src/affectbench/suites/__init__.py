"""A folder per paper or family: its declarations, readers, networks and methods."""
