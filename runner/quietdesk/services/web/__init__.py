"""The public web: pages, feeds and JSON documents."""
