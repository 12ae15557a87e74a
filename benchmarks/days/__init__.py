"""The days that attention.py plays.

A day is a module with TITLE, DATE, TARGETS, LEFT_OUT and `play(day)`. To add a step, write a function like those that
`play` calls, and take its line out of LEFT_OUT. All the people and data are invented.
"""
