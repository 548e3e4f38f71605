"""The built-in claims. Each module is a topic, and has a function `jobs(request)`."""
