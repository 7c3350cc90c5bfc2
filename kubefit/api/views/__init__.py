"""Holds the REST API's views, which only translate between HTTP and the workers and simulator."""
