"""What workers do for the workflows."""
