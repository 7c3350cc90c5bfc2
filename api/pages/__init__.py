"""What a browser gets at the API's own URLs."""
