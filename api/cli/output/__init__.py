"""A report for people, as text or Markdown, and for programs, as JSON or YAML."""
