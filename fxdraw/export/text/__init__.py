"""Plain text for a terminal: the tree of modules, or a listing of all nodes.

calls     each call of a module that the graphs show, and what it returns
modules   the tree of module paths, with those calls and the model's parameters
rows      what each line of that tree says, with repeats folded
summary   the whole text: a heading, the rows that the view asks for, totals and notes
listing   the other text, for detail="full"
table     aligned columns
"""
