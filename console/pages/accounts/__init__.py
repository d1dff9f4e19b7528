"""The Account and Users pages. `console.accounts` holds their forms and rules."""
