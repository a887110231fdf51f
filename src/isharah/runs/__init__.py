"""The run folder, its model card, its record of the clips that trained it, and the hub."""
