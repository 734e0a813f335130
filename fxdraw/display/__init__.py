"""What the pages that fxdraw writes have in common.

`bundle` packs a page into one file, and `notebook` makes Jupyter outputs. framing.js and
gestures.js pan and zoom, for the viewer and for picture.js, which shows a static picture.
"""
