"""Read what LLVM's passes report of their work: inlinings, spills and stack frames."""
