"""Read objects, archives and linked files. Nothing else knows their format."""
