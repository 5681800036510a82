"""From TOSA to C++ through MLIR's passes, keeping every stage."""
