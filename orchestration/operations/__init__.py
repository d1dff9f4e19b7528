"""A function for each verb. These are the only writers; pages, the API, commands and workers all call them."""
