"""Read a build: its compilation database, its commands and their flags."""
