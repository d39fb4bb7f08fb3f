"""`irlens summary`, as one screen of text, as Markdown and as JSON."""
