"""What release 0.1.0 stored, and the means to make and restore it. See README.md."""
