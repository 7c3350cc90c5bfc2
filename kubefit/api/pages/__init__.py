"""Renders the HTML pages that a browser gets at the API's own URLs."""
