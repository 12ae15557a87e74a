"""Performing what the ledger holds as pending: actions, pull requests, questions and reports of trouble."""
