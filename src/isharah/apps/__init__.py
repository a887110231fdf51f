"""Web apps for one run or one dataset."""
