"""Input preparation, the run folder and decoding."""
