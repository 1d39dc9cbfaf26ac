"""What SSEBench serves over HTTP: the web UI with its API, and the catalog service."""
