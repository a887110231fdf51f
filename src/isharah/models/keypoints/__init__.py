"""Recognisers that read keypoints."""
