"""`headroom`: search for the best inlining decisions of one build, and price the mistakes."""
