"""Read the assembly and the IR that clang writes as text."""
