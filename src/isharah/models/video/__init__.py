"""Recognisers that read frames, and their frame encoders."""
