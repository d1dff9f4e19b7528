"""Reading what is stored, for pages, the API and commands alike."""
