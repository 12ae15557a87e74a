"""The daily digest: one message, made with no model call, on all that can wait until the evening."""
