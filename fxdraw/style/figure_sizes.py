"""The sizes of a figure's text, margins and gaps in points, for its estimate and for its DOT."""

#: Each is a whole number of pixels, or hinting would skew the measured widths.
SMALL_TEXT, BOX_TEXT, FRAME_TEXT, HEADING_TEXT = 9, 9.75, 10.5, 12
BOX_MARGIN = 6, 2
PORT_MARGIN = 2, 1
MIN_BOX_WIDTH = 28
SIGN = 14
FRAME_MARGIN = 7
NODE_GAP, ROW_GAP = 9, 13
#: Around the whole figure.
PAD = 3
#: How far each sheet of a stack stands out, below and to the right of its box.
SHEET_SHIFTS = 4, 2
