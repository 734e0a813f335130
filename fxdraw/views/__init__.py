"""Decides what a picture of a Program shows.

    lower  ->  passes  ->  blocks, repeats, opening  ->  BoxTree  ->  compose  ->  Picture

A view node stands for one or more FX nodes, its members. A block is a call of a module or helper
function with its contents: closed it is a box, and open a frame. A repeat is a run of equivalent
blocks or nodes, its copies, of which only the first is drawn. A carry is what a copy reads from the
one before, a stream is a chain of carries, and an exit is an edge that leaves a copy.
"""
