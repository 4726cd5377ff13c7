"""The selector languages of --extract and --each. `reading/fields.py` is their one user."""
