"""A Django database backend: SQLite, with connections that outlive the threads that use them."""
