"""Views translate HTTP and decide nothing."""
