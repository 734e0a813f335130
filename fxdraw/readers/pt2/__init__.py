"""Reading the graph of a .pt2 archive from its JSON: no torch, no pickle, no eval, no weights."""
