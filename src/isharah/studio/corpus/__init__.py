"""A corpus in the making: its store, and the rules of consent, intake, review and annotation."""
