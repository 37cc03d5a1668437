"""The `simgrasp` command."""
