"""One HTML file to explore a graph. Python says what each box holds; the page lays them out.

`html_file` bundles the script in page/ (start at main.js) with a `document` for each drawing, whose
parts the other modules make. An entry is a box or a group in that data.
"""
