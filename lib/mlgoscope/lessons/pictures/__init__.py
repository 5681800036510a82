"""The lessons' pictures: SVG whose parts can be clicked, in the colours of any theme."""
