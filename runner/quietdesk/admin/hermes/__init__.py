"""The same boundaries for Hermes Agent: a plugin, and its installer."""
