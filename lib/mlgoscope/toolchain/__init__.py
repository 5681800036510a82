"""Drive a stock clang and lld: compile with anyone deciding, link, and measure."""
