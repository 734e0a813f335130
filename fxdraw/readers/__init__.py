"""Reading .pt2 archives, logs and DOT files, without torch and without running their code."""
