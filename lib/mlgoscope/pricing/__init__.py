"""What `tune` and `headroom` share: reversing many decisions in one compile, and pricing each."""
