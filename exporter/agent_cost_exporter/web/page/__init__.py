"""The built-in page. Each module with a `view` is one of its screens."""
