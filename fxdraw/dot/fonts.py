"""The typeface of every picture."""

# These three have the same letter widths, so text measured here fits its box on other machines.
FONT = "Helvetica,Arial,Liberation Sans,sans-serif"
