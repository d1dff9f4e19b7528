"""Mail: who gets it (`recipients`), what it says (`messages`), and how it reaches the mail server (`server`)."""
