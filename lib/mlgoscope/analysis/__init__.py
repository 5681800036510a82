"""Questions about a policy: what it decides, why, whether to trust it, and what changed."""
