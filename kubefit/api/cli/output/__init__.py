"""Prints a report as text or Markdown for people, and as JSON or YAML for programs."""
