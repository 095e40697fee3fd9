"""The functions that Python programs, the commands and the console call: a module for each noun.

They find a source and a home by what the user named, and make every change. What they list comes
from `thresher.queries`.
"""
