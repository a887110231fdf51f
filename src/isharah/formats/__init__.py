"""Other people's file formats, one a file."""
