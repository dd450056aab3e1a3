"""The long-running process: what it does, when it does it, and what wakes it."""
