"""Batching, augmentation and the one trainer."""
