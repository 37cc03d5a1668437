"""The jobs that put objects into the library."""
