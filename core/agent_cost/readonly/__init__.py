"""Every access to an agent's folder goes through this package, and none of it writes."""
