"""The dataset folder, and what fills, splits and describes it."""
