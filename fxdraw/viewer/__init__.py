"""One HTML file to explore a graph. Python says what each box holds; the page lays them out."""
