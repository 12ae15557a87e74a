"""HTTP requests to outside systems, bounded in time and size."""
