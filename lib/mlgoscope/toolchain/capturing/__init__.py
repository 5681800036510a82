"""Run the user's own build command in a copy of their folder, and see its compiles and links."""
