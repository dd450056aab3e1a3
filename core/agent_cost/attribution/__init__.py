"""Joins responses to projects, commits and tasks."""
