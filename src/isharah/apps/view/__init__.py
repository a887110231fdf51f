"""The dataset viewer: a page to search and play clips, and to see where a run misreads them."""
