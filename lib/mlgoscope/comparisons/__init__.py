"""What changes between two deciders, or between two sets of rows."""
