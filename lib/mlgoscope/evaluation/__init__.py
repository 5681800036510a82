"""`evaluate`: policies side by side on real builds, as a table, a report and a gate."""
