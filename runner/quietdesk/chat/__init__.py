"""Receiving the owner's messages, carrying out commands, and sending the outbox."""
