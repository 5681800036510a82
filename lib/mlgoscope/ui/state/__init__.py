"""What the dashboard knows about a visitor, as plain objects. Nothing here draws."""
