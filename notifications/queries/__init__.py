"""Every read that the notification pages, API calls and commands make. Each function takes who is asking."""
