"""The desk's own files, as a source for a sensor."""
