"""Text as tokens. A tokeniser is made from the training labels alone, and kept in the run."""
