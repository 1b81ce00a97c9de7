"""The jobs on files and tables, shared by the commands and the Python API."""
