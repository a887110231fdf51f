"""Cutting a recording into takes of listed sentences, and checking a clip's label."""
