"""One module for each format that is not a Graphviz picture. `formats` has their table."""
