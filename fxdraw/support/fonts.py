"""The typeface of every picture."""

# These two and their stand-ins have the same letter widths, so text that was measured here fits
# its box on other machines. PostScript allows the name no space, and at most 29 characters.
FONT = "Helvetica,Arial,sans-serif"
