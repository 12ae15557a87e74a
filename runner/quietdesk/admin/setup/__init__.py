"""From a local desk to one that runs on GitHub.

Nothing records how far it got. Each time, it looks at the folder and at GitHub and plans only what is missing, so it
is safe to repeat, and repeating it is how to go on after a failure.
"""
