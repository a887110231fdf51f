"""From clips to predictions: input preparation, the forward pass, streams, confidence, gloss times and export."""
