"""Self-contained HTML from plain records."""
