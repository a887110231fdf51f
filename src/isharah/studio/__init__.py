"""The studio: a corpus's store and rules, its background work, its releases, and the web app over them."""
