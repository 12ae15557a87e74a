"""Calendars, read from ICS addresses."""
