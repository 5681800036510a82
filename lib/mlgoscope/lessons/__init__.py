"""The lessons' experiments and pictures. The Learn page arranges them."""
