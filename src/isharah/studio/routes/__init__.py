"""The studio's HTTP API. Routes parse, call the corpus and answer."""
