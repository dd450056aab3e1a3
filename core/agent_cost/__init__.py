"""Counts, prices and attributes what AI coding agents spend."""
