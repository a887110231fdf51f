"""The prediction server: an HTTP API and a camera page for one run."""
