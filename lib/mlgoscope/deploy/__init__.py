"""Ship a model back to LLVM: a faster TOSA file, and C++ that fits LLVM's runners."""
