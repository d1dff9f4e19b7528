"""Works out when orders will start and end. Like the engine, it has no Django, no clock and no I/O.

`forecast(night)` takes a `Night`, which is all the open and planned work, at whatever time of day it runs.

`linking` and `expansion` turn the open orders and the starts to come into a network of tasks. `simulation` plays it
through, and `slack` works backwards from the deadlines. What is not known counts as taking no time and is marked as
unknown, so a time that depends on it is left out, while a deadline that is missed even so is still reported.
"""

from .forecasting import forecast
from .night import Night
from .outlooks import Forecast, Outlook, Reason, Risk

__all__ = ["Forecast", "Night", "Outlook", "Reason", "Risk", "forecast"]
