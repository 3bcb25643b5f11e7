"""What users write today, with the libraries that they reach for.

The first line of a peer's docstring is its name in the table, and says which part of the job it leaves out.
A function that ends in `_script` is a command's peer, and is timed as a whole process. Each module imports
only what its scripts need.
"""
