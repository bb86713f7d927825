"""The Mesh tab: what graph does the model think on, and how is it tied to the grid?"""
