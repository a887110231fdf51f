"""Records, layouts, text, errors and atomic writes: what every other package builds on."""
