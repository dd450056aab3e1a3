"""The daemon, its HTTP endpoints and the command line."""
