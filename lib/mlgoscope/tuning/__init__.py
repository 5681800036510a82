"""Make a policy better: patch it by hand, or tune an inliner on real compiles."""
