"""How well main content is found, and the training of the model that finds it."""
