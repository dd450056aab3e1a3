"""The HTTP endpoints and who may reach them."""
