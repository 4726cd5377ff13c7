"""Child processes that do the slow and untrusted readings, under limits on time and memory.

It is written here because multiprocessing, and the pools built on it, either fork a process that
has threads or run the user's `__main__` again.
"""
