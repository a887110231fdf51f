"""One file for each command. The command line, Python and the pages all call these."""
