"""Connectionist temporal classification in NumPy: decoding, forced alignment and a label's likelihood."""
