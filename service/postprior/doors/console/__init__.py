"""The operator's console: static files that speak the HTTP API like any other client."""
