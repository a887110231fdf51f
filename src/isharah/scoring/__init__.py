"""References, WER, text scores and their uncertainty."""
