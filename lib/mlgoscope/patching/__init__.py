"""`patch`: edit a policy with rules, pinned features or a bias."""
