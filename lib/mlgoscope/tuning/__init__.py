"""`tune`: fit an inliner to a user's builds, by real compiles."""
