"""What the lessons ask of a real compiler."""
