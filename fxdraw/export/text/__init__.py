"""Plain text for a terminal: the tree of modules, or a listing of all nodes.

rows      what each line of the tree says, with repeats folded
summary   the whole text: a heading, the rows that the view asks for, totals and notes
listing   the other text, for detail="full"
"""
