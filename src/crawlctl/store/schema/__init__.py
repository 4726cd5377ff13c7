"""The schema as it is declared, and the migrations that bring a database to it."""
