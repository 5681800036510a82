"""`record`: compile a build under a policy, keep its logs and sizes, and replay a module."""
