"""What the library, the command line and the console all call: a module for each kind of work.

`browsing` and `errands` are for a server, which reads a page at a time and never waits for a run.
"""
