"""Holds the pages' Django forms. `layout` declares each question's form, and `view` serves it."""
