"""From graph data to what a picture says.

    lower  ->  passes  ->  blocks, repeats, opening  ->  BoxTree  ->  compose  ->  Picture

docs/development.md has a glossary, and a recipe for a new rule.
"""
