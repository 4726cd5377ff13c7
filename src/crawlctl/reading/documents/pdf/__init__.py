"""A PDF says only where each glyph is drawn. These steps find the text's structure again:

`words`, `lines`, `margins`, `columns` and `tables`, `blocks`, `headings`, and last `tree`.
Lengths are in points, and y grows down the page. An em is the size of the font.
"""
