"""The types of requests and reports, and the table of questions. Nothing here imports NumPy or Django."""
