"""Networks: the contract in `base` and `preset`, the list in `registry`, and a package for each kind."""
