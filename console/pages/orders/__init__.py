"""The monitor, an order's page, and the actions on orders."""
