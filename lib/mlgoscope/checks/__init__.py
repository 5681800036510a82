"""Look for what would make a policy misbehave."""
