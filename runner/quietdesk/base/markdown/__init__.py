"""Reading Markdown, rendering it for chats, and making an agent's Markdown harmless."""
