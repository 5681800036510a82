"""Put a policy in a stock clang, through its interactive channel, and measure the objects."""
